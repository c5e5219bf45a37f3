"""The command, when it cannot have the threads that it is asked to use."""

import resource
import subprocess


def test_a_worker_that_cannot_start_is_an_error(tare, cases):
    def leave_room_for_few_stacks():
        resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, 8 << 20))
        resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))

    case = cases / "gated_qb4"
    command = [tare.program, "run", case / "model.pte", "--input", case / "run0_in0.npy", "--output-dir", tare.folder]
    done = subprocess.run(
        [*command, "--threads", "64"],
        env=tare.environment,
        preexec_fn=leave_room_for_few_stacks,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 1
    assert "cannot start 64 threads" in done.stderr
