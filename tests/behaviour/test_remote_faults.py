"""Whatever goes wrong with a server, the build warns once and gives the same bytes."""

import contextlib
import os
import shutil
import signal
import unittest
from pathlib import Path

import grpc
from harness import KBUILD, kernel
from remotes import Gateway, RemoteCase, Server, free_port, wait_until

# A background job ignores Ctrl-C, and its children would too.
signal.signal(signal.SIGINT, signal.default_int_handler)


def commands_running():
    """The command line of each process that has not ended, by its id."""
    commands = {}
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            commands[path.parent.name] = path.read_bytes()
    return {process: command for process, command in commands.items() if command}


class Faults(RemoteCase):
    def setUp(self):
        super().setUp()
        self.write("src/b.cu", kernel("third", "3"))

    def start_build(self, server, *options):
        words = ("build", "src", "-o", "out", "-p", "p", "--arch", "sm_90", "--remote-exec")
        build = self.start(KBUILD, *words, "--remote", server.url, *options)
        self.addCleanup(build.kill)
        return build

    def start_held_build(self, server, *options):
        """Gives the build, once workers have steps of it that they will never finish."""
        held = self.dir / "held"
        server.hook.write_text(f"echo $$ >>{held}; exec tail -f --pid=$PPID /dev/null")
        build = self.start_build(server, *options)
        wait_until(lambda: held.exists() and held.read_text().count("\n") == 2, "both steps run")
        return build

    def finish(self, build):
        output = build.communicate(timeout=120)[0]
        self.assertEqual(build.returncode, 0, output)
        return output

    def test_a_server_that_is_down(self):
        output = self.build_anew("--remote", f"grpc://127.0.0.1:{free_port()}", "--remote-exec")
        self.assert_one_warning(output, "cannot be reached")

    def test_a_server_that_does_not_answer(self):
        server = Server(self)
        build = self.start_held_build(server, "--remote-timeout=2")
        server.process.send_signal(signal.SIGSTOP)
        self.addCleanup(server.process.send_signal, signal.SIGCONT)
        self.assert_one_warning(self.finish(build), "did not answer in time")
        output = self.build_anew("--remote", server.url, "--remote-timeout=1")
        self.assert_one_warning(output, "did not answer in time")

    def test_a_server_that_restarts(self):
        server = Server(self)
        build = self.start_held_build(server)
        server.hook.write_text("")
        server.process.kill()
        server.process.wait()
        server.start()
        self.assertRegex(self.finish(build), r"4 run in \d actions, 4 stored;")
        self.assert_as_local()

    def test_a_server_that_is_full(self):
        server = Server(self, "--quota-high=1K", "--protect-session-blobs")
        for more in ((), ("--remote-exec",)):
            self.assert_one_warning(self.build_anew("--remote", server.url, *more), "store a file")
        full = grpc.StatusCode.RESOURCE_EXHAUSTED, "no space"
        gateway = Gateway(
            self, server, lambda method, _: method in ("BatchUpdateBlobs", "Write") and full
        )
        self.assert_one_warning(self.build_anew("--remote", gateway.url), "is too full")

    def test_a_server_that_lets_only_others_write(self):
        server = Server(self, has_workers=False)
        self.build_anew("--remote", server.url, sources="src/a.cu")
        denial = grpc.StatusCode.PERMISSION_DENIED, "only CI"
        gateway = Gateway(self, server, lambda method, _: "Update" in method and denial)
        output = self.build_anew("--remote", gateway.url)
        self.assertIn("2 steps found", output)
        self.assert_one_warning(output, "give --remote-read-only")

    def test_a_server_without_workers(self):
        output = self.build_anew("--remote", Server(self, has_workers=False).url, "--remote-exec")
        self.assertIn("4 stored", output)
        self.assert_one_warning(output, "has no workers")

    def test_evicted_files_are_built_and_stored_again(self):
        server = Server(self, has_workers=False)
        self.build_anew("--remote", server.url)

        # The server hides a result whose files have gone, so these go just after it has answered.
        def evict(method, _):
            for cubin in cubins if method == "BatchReadBlobs" and asks_for_cubin() else ():
                cubin.unlink(missing_ok=True)

        def asks_for_cubin():
            return any(c.name.encode() in gateway.requests("BatchReadBlobs")[-1] for c in cubins)

        cubins, gateway = server.cubins(), Gateway(self, server, evict)
        self.assert_one_warning(self.build_anew("--remote", gateway.url), "has lost a file")
        self.assertIn("4 steps found", self.build_anew("--remote", server.url))

    def test_damaged_files_are_never_used(self):
        server = Server(self, has_workers=False)
        self.build_anew("--remote", server.url)
        for cubin in server.cubins():
            cubin.chmod(0o644)
            cubin.write_bytes(cubin.read_bytes().replace(b"third", b"thirt"))
        self.assert_one_warning(self.build_anew("--remote", server.url), "sent a damaged file")

    def test_a_worker_that_dies(self):
        server = Server(self)
        server.hook.write_text(f"mkdir {self.dir}/died && kill -9 $$")
        output = self.build_anew("--remote", server.url, "--remote-exec")
        self.assertIn("3 run", output)
        self.assert_one_warning(output, "such steps are run here instead")

    def test_a_worker_that_cannot_run_the_program(self):
        self.wrap_toolkit()  # its ptxas is a script, which calls a path that workers lack
        output = self.build_anew("--remote", Server(self).url, "--remote-exec")
        self.assert_one_warning(output, "failed at a step which runs well here (../toolkit/ptxas")

    def test_workers_that_never_finish(self):
        build = self.start_held_build(Server(self), "--remote-timeout=1", "--timeout=5")
        self.assert_one_warning(self.finish(build), "no step in")

    def test_the_optional_part_does_not_start(self):
        shutil.copy(KBUILD, self.dir)
        self.script("kbuild-remote", "exit 127")
        words = "./kbuild build src -o out -p p --arch sm_90 --remote grpc://127.0.0.1:1".split()
        self.assert_one_warning(self.run_command(*words), "kbuild-remote ended early")

    def test_an_interrupt_or_a_kill_cancels_what_is_running(self):
        # Only a worker cannot see this folder.
        self.wrap_toolkit(ptxas=f"[ -e {self.dir} ] || exec sleep 600.{os.getpid()}")
        endless, server = f"sleep\x00600.{os.getpid()}\0".encode(), Server(self)
        for how in (signal.SIGINT, signal.SIGKILL):
            build = self.start_build(server)
            wait_until(lambda: endless in commands_running().values(), "a worker runs ptxas")
            lists = Path(f"/proc/{build.pid}/task").glob("*/children")
            children = {child for path in lists for child in path.read_text().split()}
            build.send_signal(how)
            build.communicate()
            wait_until(lambda: endless not in commands_running().values(), "the worker stops")
            wait_until(lambda ours=children: ours.isdisjoint(commands_running()), "they end")


if __name__ == "__main__":
    unittest.main()
