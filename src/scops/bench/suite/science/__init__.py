"""The science workloads, which run only when named. Each imports its extra in `setup`, after `require`."""
