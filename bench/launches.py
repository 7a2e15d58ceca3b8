"""What tracing costs a program that launches kernels, beside an empty probe, and what it costs the agent."""

import contextlib
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator

from bench.gpus import family_of
from bench.processes import BUILD, RIGWATCH, free_port, running
from bench.report import Report
from bench.scraper import Scraper

PAUSE_NS = 50_000
RATE = 100_000
STEADY_SECONDS = 3


def total(text: str, start: str) -> int:
    return sum(int(value) for value in re.findall(rf"^{start}.* (\d+)$", text, re.MULTILINE))


@contextlib.contextmanager
def launch_loop() -> Iterator[tuple[int, Callable[[str], None], Callable[[], list[float]]]]:
    """Its pid, and the means to give it a command and to await the reply."""
    with subprocess.Popen(
        [BUILD / "bench/launch-loop"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as loop:
        commands, replies = loop.stdin, loop.stdout
        assert commands
        assert replies
        yield (
            loop.pid,
            lambda command: print(command, file=commands, flush=True),
            lambda: [float(word) for word in replies.readline().split()],
        )


def report_hits(report: Report, subject: str, rounds: list[list[float]], is_judged: bool) -> None:
    empty, waking, ours = ([times[copy] - times[0] for times in rounds] for copy in (1, 2, 3))
    ratio = statistics.median(our / least for our, least in zip(ours, empty, strict=True))
    figures = (
        f"{statistics.median(ours):,.0f} over {statistics.median(empty):,.0f} ns = {ratio:.2f}x;"
        f" waking a reader {statistics.median(waking):,.0f} ns"
    )
    report.line(subject, figures, "at most 1.25x" if is_judged else "", ratio <= 1.25 or not is_judged)


def traced_launches(report: Report, rounds: int) -> None:
    report.heading("Time added to a CUDA launch, over that of empty probes")
    port = free_port()
    serve = [str(RIGWATCH), "serve", "--listen", f"127.0.0.1:{port}", "--sources", "cuda"]
    with (
        launch_loop() as (pid, send, receive),
        running(serve, port, {"OTEL_GPU_EBPF_ENABLED": "true"}) as agent,
        contextlib.closing(Scraper(agent, "/metrics")) as scraper,
    ):
        give_up_at = time.monotonic() + 20
        while "launch-loop" not in (text := scraper.scrape().decode()):
            if time.monotonic() > give_up_at:
                raise RuntimeError(
                    f"the agent does not trace: {re.findall('rigwatch_source_status{.*', text)}"
                )
            time.sleep(0.1)

        launched = 0
        for command, what in (
            ("compare 1", "one hit"),
            ("compare 2", "runtime and driver"),
            ("vary 1", "changing block size"),
        ):
            for pause_ns, pace in ((0, "tight"), (PAUSE_NS, "paced")):
                results = []
                for _ in range(rounds):
                    send(f"{command} {pause_ns}")
                    results.append(receive())
                    launched += int(results[-1][-1])
                report_hits(report, f"{what}, {pace}", results, is_judged=command == "compare 1")

        report.heading(f"The agent at {RATE:,} launches a second, scraped once a second")
        family = family_of(agent)
        shares = []
        for _ in range(rounds):
            before_ns, started = sum(member.cpu_ns() for member in family), time.monotonic()
            send(f"steady {RATE} {STEADY_SECONDS}")
            for _ in range(STEADY_SECONDS):
                time.sleep(1)
                scraper.scrape()
            launched += int(receive()[0])
            used_ns = sum(member.cpu_ns() for member in family) - before_ns
            shares.append(used_ns / 1e7 / (time.monotonic() - started))
        share = statistics.median(shares)
        report.line("CPU, with the tracer's", f"{share:.2f} % of a core", "under 2 %", share < 2)
        text = scraper.scrape().decode()
        counted = total(text, f'gpu_kernel_launch_calls_total{{process_pid="{pid}"')
        lost = total(text, "rigwatch_cuda_lost_total")
        report.line(
            "launches",
            f"{counted:,} counted of {launched:,}; {lost} events lost",
            "all",
            counted == launched and lost == 0,
        )
        report.line("the tracer's memory", f"{family[-1].pss_kib():,} KiB PSS")
