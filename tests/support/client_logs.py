"""Logs as BOINC's and Folding@home's clients write them, with known contents."""

import math
import time

import numpy as np

START = 1_772_323_200  # 2026-03-01T00:00Z
EINSTEIN = "job_log_einstein.phys.uwm.edu.txt"
STATE = """<client_state>
<host_info><coprocs><coproc_cuda><count>{cards}</count><name>A & B</name></coproc_cuda></coprocs></host_info>
<project>
    <master_url>https://einstein.phys.uwm.edu/</master_url>
    <project_name>Einstein@Home</project_name>
    <host_expavg_credit>512345.600000</host_expavg_credit>
    <njobs_success>900</njobs_success><njobs_error>7</njobs_error>
</project>
<app><name>hsgamma&amp;B1G</name><user_friendly_name>Gamma-ray search</user_friendly_name></app>
<app_version>
    <app_name>hsgamma&amp;B1G</app_name><avg_ncpus>0.900000</avg_ncpus><plan_class>opencl-nvidia</plan_class>
    <coproc><type>NVIDIA</type><count>1.000000</count></coproc>
</app_version>
<workunit><name>LATeah9L_1</name><app_name>hsgamma&amp;B1G</app_name><rsc_fpops_est>525e12</rsc_fpops_est></workunit>
<result>
    <name>LATeah9000L_1_0</name><exit_status>-1073741819</exit_status><state>3</state>
    <plan_class>opencl-nvidia</plan_class>
    <stderr_out><![CDATA[<message>1 < 2 & <name>no</name> \xff]]></stderr_out>
    <wu_name>LATeah9L_1</wu_name>
</result>
</client_state>
"""


def job(end, seconds, name="LATeah4012L03_1012.0_0_0.0_1_0", size=525e12, cpu=0.2, estimate=900, status=0):
    return f"{end:.0f} ue {estimate:f} ct {cpu * seconds:f} fe {size:.0f} nm {name} et {seconds:f} es {status}\n"


def jobs(start, times, lanes=1, name="LATeah4012L03_{}.0_0", **facts):
    """The lines of tasks that run one after the other in each lane, and the time at which the last ends."""
    ends, lines = [start + lane * times[0] / lanes for lane in range(lanes)], []
    for number, seconds in enumerate(times):
        ends[number % lanes] += seconds
        lines.append(job(ends[number % lanes], seconds, name.format(number), **facts))
    return "".join(lines), max(ends)


def mixed_log(seed, factor, count=60):
    """Three applications take turns, and the first takes `factor` as long after the change, whose time is also given.

    Times scatter by 1 to 2%, drift, and follow the day's heat. One in 30 is far too long. The mix changes too.
    """
    random, now, drift, lines, changed_at = np.random.default_rng(seed), float(START), 0.0, [], None
    kinds = [("LATeah4012L03_{}_0", 525e12, 600), ("h1_0412.80_O3AS_{}_1", 144e12, 1500), ("p2030.2018_{}", 17e12, 200)]
    scatters, phase = random.uniform(0.01, 0.02, 3), random.uniform(0, 2 * math.pi)
    for others in ([1] * count + [2] * (count // 3), [1] * (count // 3) + [2] * count):
        for kind in random.permutation([0] * count + others):
            name, size, usual = kinds[kind]
            drift = 0.8 * drift + random.normal(0, 0.002)
            noise = random.normal(drift + 0.003 * math.sin(phase + now * 2 * math.pi / 86400), scatters[kind])
            seconds = usual * math.exp(noise) * (random.uniform(1.2, 3) if random.random() < 1 / 30 else 1)
            seconds *= factor if changed_at and kind == 0 else 1
            now += seconds + 2
            lines.append(job(now, seconds, name.format(len(lines)), size, estimate=usual))
        changed_at = changed_at or now + 1
    return "".join(lines), changed_at


class FoldingLog:
    """One slot's log. `now` is the time of the next line."""

    def __init__(self, version=7, now=START + 80_000):
        self.version, self.now, self.units = version, now, 0
        self.lines = [f"{'*' * 23} Log Started {self._stamp('%Y-%m-%dT%H:%M:%SZ')} {'*' * 23}"]

    def __str__(self):
        return "\n".join(self.lines) + "\n"

    def say(self, words, is_core=True, level=""):
        if self.version == 7:
            prefix = f"{level}WU{self.units % 2:02}:FS01:{'0x22:' * is_core}"
        else:
            prefix = f"{'E ' if level else 'I1'}:WU{self.units}:"
        line = f"{self._stamp('%H:%M:%S')}:{prefix}{words}"
        self.lines.append(f"\x1b[93m{line}\x1b[0m" if level else line)

    def run(self, project, frame, first=0, last=100, returned="FINISHED_UNIT", cuda_error=None):
        """A run takes 20 s before its first frame, and 10 s after its last."""
        self.say("Starting" if self.version == 7 else "Started FahCore on PID 7", False)
        self.say(f"{'*' * 23} Log Started {self._stamp('%Y-%m-%dT%H:%M:%SZ')} {'*' * 23}")
        self.say(f"Project: {project} (Run 1, Clone 2, Gen {self.units})")
        if cuda_error:
            self.say("Failed to create CUDA context:")
            self.say(cuda_error)
        self.say("  Using OpenCL on platformId 0 and gpu 0" if cuda_error else "  Using CUDA and gpu 0")
        self.now += 20
        for percent in range(first, last + 1):
            self.now += frame * (percent > first)
            self.say(f"Completed {percent * 25_000} out of 2500000 steps ({percent}%)")
        if returned:
            self.now += 10
            words = f"FahCore returned: {returned} (1 = 0x1)" if self.version == 7 else f"Core returned {returned} (1)"
            self.say(words, False, "" if returned in ("FINISHED_UNIT", "INTERRUPTED") else "WARNING:")

    def credit(self, points=50_000):
        self.say(f"Final credit estimate, {points:.2f} points" if self.version == 7 else "Credited", False)
        self.units += 1

    def _stamp(self, form):
        return time.strftime(form, time.gmtime(self.now))


def power_rows(start, end, watts, core=1800, memory=7000):
    stamps = (time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(each)) for each in range(start + 50, end + 1, 50))
    return "".join(f"{stamp},50,A card,{watts},1,0.5,{core},{memory},60,,1\r\n" for stamp in stamps)
