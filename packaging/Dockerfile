# scops for a rented NVIDIA card. The host provides the driver. docs/guide/installing.md has the commands.
FROM python:3.13-slim AS build
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN python -m venv /opt/scops && /opt/scops/bin/pip install --no-cache-dir "/source[cuda]"

FROM python:3.13-slim
COPY --from=build /opt/scops /opt/scops
# NVIDIA's container runtime brings the OpenCL driver, but not the file that names it.
RUN mkdir -p /etc/OpenCL/vendors && echo libnvidia-opencl.so.1 >/etc/OpenCL/vendors/nvidia.icd
# `utility` brings the sensors. The cache lies in the volume, so that a new container need not tune again.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility SCOPS_CACHE_DIR=/gimps/.cache PATH=/opt/scops/bin:$PATH
WORKDIR /gimps
ENTRYPOINT ["scops"]
CMD ["work"]
