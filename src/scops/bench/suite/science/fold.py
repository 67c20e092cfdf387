"""Steps of molecular dynamics, by OpenMM's kernels. scops's markers do not see those, so a step times itself."""

from scops.bench.explain.findings import Explanation
from scops.bench.fold import experiments, limits
from scops.bench.suite.builtin import Builtin, Unavailable, require, unavailable_if_refused
from scops.runtime.device import Device
from scops.runtime.sensors import Sensors
from scops.science.fold import names, targets
from scops.science.fold.score import DAY

# On a card, enough that the one wait is lost in them, and that each step has its share of OpenMM's periodic sorting.
_STEPS = {"gpu": 500, "cpu": 4}
_SIZES = {"gpu": (names.SMALL, names.LARGE), "cpu": (names.SMALL, names.MEDIUM)}


class FoldWorkload(Builtin):
    """Pair forces in FP32, PME's grids and many short launches: OpenMM's own kernels, as in `scops fold`."""

    name, unit, group, times_itself = "fold", "ns/day", "science", True

    def setup(self, device: Device) -> None:
        target, recipe = self._choose(device)
        from scops.science.fold import simulation

        self._simulation = simulation.Simulation(simulation.load(recipe), target)
        self._simulation.warm_up(0)
        self._steps = _STEPS[device.kind]
        self.work = DAY * self._simulation.advance(self._steps).nanoseconds
        self.arguments = f"{recipe.name}, {f'{target.precision} precision' if target.precision else 'CPU platform'}"
        if target is targets.CPU:
            self.tests = "Molecular dynamics on OpenMM's own CPU platform, which uses no OpenCL driver."

    def explain(self, device: Device) -> Explanation:
        findings = experiments.measure(*self._choose(device), Sensors.of(device))
        limit, evidence = limits.judge(findings), limits.evidence(findings)
        return Explanation(self.name, device.name, device.api, limit, evidence, findings.seconds, None, [])

    def _choose(self, device: Device) -> tuple[targets.Target, names.BuiltIn]:
        """The OpenMM platform and the system to simulate. Raises Unavailable."""
        require("fold", "openmm")
        if device.id == "cpu" and device.api != device.apis[0]:
            raise Unavailable("on a CPU, OpenMM runs its own code and no OpenCL driver, so one row stands for all")
        with unavailable_if_refused():
            target = targets.CPU if device.id == "cpu" else targets.target_of(device)
            targets.lend_opencl_loader(target)
            from scops.science.fold.platforms import properties_of

            properties_of(target)
        small, large = _SIZES[device.kind]
        return target, small if self.quick else large

    def step(self) -> float:
        return self._simulation.advance(self._steps).seconds

    def check(self) -> bool:
        self._simulation.watch()  # it raises an error that names the check
        return True
