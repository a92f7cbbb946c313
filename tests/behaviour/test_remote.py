"""Sharing steps through a server, and running them on its workers."""

import shutil
import unittest

import grpc
from harness import KBUILD, NVCC, SOURCES, kernel, tree
from remotes import Gateway, RemoteCase, Server, free_port, totals


class Launchers(RemoteCase):
    def compile_anew(self, checkout, server, **settings):
        shutil.rmtree(self.dir / "cache", ignore_errors=True)
        env = {"KBUILD_REMOTE": server.url, "KBUILD_EXPLAIN": "1", **settings}
        command = KBUILD, NVCC, "-c", self.dir / checkout / "a.cu", "-arch=sm_90"
        return self.run_command(*command, env=env), (self.dir / "a.o").read_bytes()

    def test_workers_and_the_cache_serve_them(self):
        server = Server(self)
        shutil.copytree(self.dir / "src", self.dir / "other")
        output, first = self.compile_anew("src", server, KBUILD_REMOTE_EXEC="1")
        self.assertRegex(output, "group.*compiled remotely")
        output, second = self.compile_anew("other", server)
        self.assertIn("all of it: found in the remote cache", output)
        self.assertTrue(first == second)
        self.write("other/a.cu", (self.dir / "src/a.cu").read_text() + "int added;")
        output, _ = self.compile_anew("other", server)
        self.assertRegex(
            output, "group.*found in the remote cache(.|\n)*ptxas.*found in the remote"
        )


class Sharing(RemoteCase):
    def test_another_checkout_with_the_toolkit_elsewhere_runs_no_compiler(self):
        server = Server(self, has_workers=False)
        shutil.copy(SOURCES / "annotated.cu", self.dir / "src")
        found, _, stored = totals(self.build_anew("--remote", server.url, out="first"))
        shutil.copytree(self.dir / "src", self.dir / "else where/src")
        for part in ("bin/nvcc", "bin/nvcc.profile", "bin/ptxas", "nvvm/bin/cicc"):
            self.write(f"cuda/{part}", (NVCC.parents[1] / part).read_bytes()).chmod(0o755)
        for part in (*NVCC.parents[1].iterdir(), *NVCC.parents[1].glob("nvvm/*")):
            link = self.dir / "cuda" / part.relative_to(NVCC.parents[1])
            if not link.exists():
                link.symlink_to(part)
        output = self.build_anew(
            *("--cuda-path=cuda", "--explain", "--trace=trace.json"),
            sources="else where/src",
            env={"KBUILD_REMOTE": server.url},
        )
        self.assertEqual(totals(output), (found + stored, 0, 0))
        self.assertIn("(first, second): found in the remote cache", output)
        self.assertEqual(self.spans("compile") + self.spans("ptxas") + self.spans("probe"), [])
        self.assertTrue(all(s["args"]["bytes_received"] for s in self.spans("remote-hit")))
        self.assert_same_tree("out", "first")
        self.assert_as_local()

    def test_a_whole_source_is_found_only_while_all_that_it_read_is_the_same(self):
        remote = ("--remote", Server(self, has_workers=False).url, "-Ifirst", "-Isecond")
        remote += ("--explain", "--trace=trace.json")
        self.write("src/a.cu", '#include "value.h"\n' + kernel("k", "VALUE"))
        self.write("first/other.h", "")
        for header, value, found in (
            ("second", 1, 0),
            ("second", 1, 1),
            ("second", 2, 0),
            ("second", 1, 1),
            ("first", 3, 0),
            ("first", 3, 1),
        ):
            self.write(f"{header}/value.h", f"#define VALUE {value}\n")
            output = self.build_anew(*remote, finds_sources=True)
            self.assertIn(f"remote: {found} source", output)
            self.assertEqual("a.cu: found in the remote cache" in output, bool(found))
            self.assertEqual(len(self.spans("outline")), 1 - found)
            self.assert_as_local("-Ifirst", "-Isecond")
        # What was found goes into the local cache, with the files that it holds for.
        self.build_anew(*remote, finds_sources=True)
        self.assertIn("1 cached", self.build("src", "-Ifirst", "-Isecond"))
        self.write("first/value.h", "#define VALUE 4\n")
        self.assertIn("0 cached", self.build("src", "-Ifirst", "-Isecond"))

    def test_only_the_same_text_flags_and_programs_are_found(self):
        remote = ("--remote", Server(self, has_workers=False).url)
        self.assertEqual(totals(self.build_anew(*remote)), (0, 0, 2))
        self.assertEqual(totals(self.build_anew(*remote, "--", "-maxrregcount=32"))[2], 2)
        self.assertEqual(totals(self.build_anew(*remote, "--", "-Xptxas=-O1")), (1, 0, 1))
        self.write("src/a.cu", kernel("first") + kernel("second", "3"))
        self.assertEqual(totals(self.build_anew(*remote)), (0, 0, 2))
        self.wrap_toolkit()
        self.assertEqual(totals(self.build_anew(*remote)), (1, 0, 1))

    def test_a_reader_writes_nothing_and_the_local_cache_comes_first(self):
        gateway = Gateway(self, Server(self, has_workers=False))
        reader = {"KBUILD_REMOTE": gateway.url, "KBUILD_REMOTE_READ_ONLY": "1"}
        self.assertEqual(totals(self.build_anew(env=reader, finds_sources=True)), (0, 0, 0))
        self.assertEqual(
            {name for name, _ in gateway.calls}, {"GetCapabilities", "GetActionResult"}
        )
        gateway.calls.clear()
        self.build("src", env=reader)
        self.build("src", "--no-cache", env=reader)
        self.build_anew("--remote=off", env=reader)
        self.assertEqual(gateway.calls, [])

    def test_a_result_larger_than_a_message(self):
        server = Server(self, has_workers=False)
        self.write("src/a.cu", "__device__ char t[5 << 20] = {1};\n" + kernel("k", "t[*out]"))
        self.assertEqual(totals(self.build_anew("--remote", server.url)), (0, 0, 2))
        self.assertEqual(totals(self.build_anew("--remote", server.url)), (2, 0, 0))
        self.assertGreater((self.dir / "out/p/a__k.bin").stat().st_size, 5 << 20)
        self.assert_as_local()

    def test_tls_credentials_and_an_instance(self):
        self.run_command(
            *"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(),
            *"-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert".split(),
        )
        key, cert = ((self.dir / name).read_bytes() for name in ("key", "cert"))

        def refusal(_, headers):
            if (headers.get("authorization"), headers.get("x-key")) != ("Bearer s3cret", "hush"):
                return grpc.StatusCode.UNAUTHENTICATED, f"not {headers.get('authorization')}"

        server = Server(self, "--local-server-instance=team", has_workers=False)
        gateway = Gateway(
            self, server, refusal, grpc.ssl_server_credentials([(key, cert)], cert, True)
        )
        self.write("headers", "\ufeff# ours\r\n\r\nX-Key: hush \r\n")
        remote = ["--remote", gateway.url, "--remote-instance=team", "--remote-headers=headers"]
        remote += ["--remote-cert=cert", "--remote-key=key", "--trace=trace.json", "--explain"]
        right, wrong = ({"KBUILD_REMOTE_TOKEN": token} for token in ("s3cret\n", "s3cret2"))
        untrusted = self.build_anew(*remote, env=right)
        self.assert_one_warning(untrusted, "cannot be reached")
        refused = self.build_anew(*remote, "--remote-ca=cert", env=wrong)
        self.assert_one_warning(refused, "does not let you use this instance (not Bearer ***)")
        self.write("src/broken.cu", kernel("k", "absent"))
        accepted = self.build_anew(*remote, "--remote-ca=cert", env=right, status=1)
        self.assertEqual(totals(accepted), (0, 0, 2))
        self.assertTrue(all(b"team" in request for _, request in gateway.calls))
        written = [
            (untrusted + refused + accepted).encode(),
            (self.dir / "trace.json").read_bytes(),
        ]
        for folder in (self.dir / "out", self.dir / "cache", server.folder):
            written += tree(folder).values()
        self.assertFalse([text for text in written if b"s3cret" in text or b"hush" in text])

    def test_credentials_leave_this_machine_in_clear_only_if_asked(self):
        gateway = Gateway(self, Server(self, has_workers=False))
        # This address leads here too, but is not known to.
        elsewhere = "--remote=" + gateway.url.replace("127.0.0.1", "0.0.0.0")
        token = {"KBUILD_REMOTE_TOKEN": "s3cret"}
        headers = f"--remote-headers={self.write('headers', 'x-key: hush')}"
        self.assertIn("in clear", self.build_anew(elsewhere, env=token, status=2))
        self.assertIn("in clear", self.build_anew(elsewhere, headers, status=2))
        self.assertEqual(gateway.calls, [])
        self.assertEqual(totals(self.build_anew(elsewhere)), (0, 0, 2))
        trusted = self.build_anew(elsewhere, "--remote-trusted-network", env=token)
        self.assertEqual(totals(trusted), (2, 0, 0))
        proxy = {"http_proxy": f"http://127.0.0.1:{free_port()}"}
        self.assertEqual(
            totals(self.build_anew("--remote", gateway.url, env=token | proxy)), (2, 0, 0)
        )

    def test_wrong_settings_are_named_and_secrets_are_not(self):
        self.write("headers", "x-key hush")
        for *arguments, message in (
            ("--remote=http://host", "--remote must be grpc://HOST:PORT"),
            ("--remote=grpc://me:hush@host:1", "a token in KBUILD_REMOTE_TOKEN"),
            ("--remote-exec", "--remote-exec needs --remote"),
            ("--remote=grpc://127.0.0.1:1", "--remote-headers=headers", "headers:1: this line"),
            ("--remote=grpcs://127.0.0.1:1", "--remote-ca=headers", "not in PEM form"),
            ("--remote=grpc://127.0.0.1:1", "--remote-jobs=0", "give a number from 1"),
            ("--remote=grpc://127.0.0.1:1", "--remote-platform=linux", "write NAME=VALUE"),
        ):
            output = self.build("src", *arguments, status=2)
            self.assertIn(message, output)
            self.assertNotIn("hush", output)

    def test_without_the_optional_part_it_says_what_to_install(self):
        shutil.copy(KBUILD, self.dir)
        words = "./kbuild build src -o out -p p --arch sm_90 --remote grpc://127.0.0.1:1".split()
        self.assert_one_warning(self.run_command(*words), "install pkg-config, libgrpc++-dev")


class Running(RemoteCase):
    def setUp(self):
        super().setUp()
        self.server = Server(self)
        self.remote = ("--remote", self.server.url, "--remote-exec")

    def test_workers_give_the_same_bytes_and_fill_the_cache(self):
        shutil.copy(SOURCES / "annotated.cu", self.dir / "src")
        for flags in ((), ("--", "-lineinfo", "-DTEXT='a b' $HOME"), ("--", "-G")):
            output = self.build_anew(*self.remote, "--trace=trace.json", "--explain", *flags)
            found, run, stored = totals(output)
            self.assertEqual((len(self.spans("remote-run")), stored), (run, run))
            self.assertIn("compiled remotely", output)
            self.assertEqual(self.spans("remote-miss"), [])
            self.assertEqual(bool(self.spans("ptxas")), bool(flags))
            self.assert_as_local(*flags)
            again = self.build_anew("--remote", self.server.url, *flags)
            self.assertEqual(totals(again), (found + run, 0, 0))

    def test_steps_outnumber_the_jobs_and_the_toolkit_goes_up_once(self):
        for name in "bc":
            self.write(f"src/{name}.cu", kernel(name))
        # No worker goes on until three have begun.
        (self.dir / "begun").mkdir()
        self.server.hook.write_text(
            f"touch {self.dir}/begun/$$; until [ $(ls {self.dir}/begun | wc -l) -ge 3 ]; do sleep 0.05; done"
        )
        self.assertRegex(self.build_anew(*self.remote, "-j1"), r"6 run in .* MiB sent")
        self.write("src/a.cu", kernel("other"))
        self.assertRegex(self.build_anew(*self.remote, "-j1"), r"4 steps found, 2 run .* KiB sent")

    def test_short_steps_share_an_action_and_small_files_a_call(self):
        gateway = Gateway(self, self.server)
        # Each has a variable of its own, and so a run of ptxas.
        text = "".join(f"__device__ int v{i};" + kernel(f"k{i}", f"++v{i}") for i in range(40))
        self.write("src/a.cu", text)
        remote = ("--remote", gateway.url, "--remote-platform=OSFamily=linux")
        _, run, _ = totals(self.build_anew(*remote, "--remote-exec"))
        self.assertGreater(run, 40)
        self.assertLess(len(gateway.requests("Execute")), run)
        self.assertLess(len(gateway.requests("BatchReadBlobs")), run)
        self.assertTrue([r for r in gateway.requests("BatchUpdateBlobs") if b"OSFamily" in r])
        self.assert_as_local()
        self.assertEqual(totals(self.build_anew("--remote", gateway.url)), (run, 0, 0))

    def test_an_error_reads_as_it_does_locally_and_is_not_kept(self):
        self.write("src/a.cu", kernel("k", "absent"))
        remote, local = (self.build_anew(*how, status=1) for how in (self.remote, ()))
        self.assertEqual(totals(remote), (0, 0, 0))
        self.assertEqual(remote.split("kbuild: 0 kernels")[0], local.split("kbuild: 0 kernels")[0])
        self.assertIn('"absent" is undefined', remote)
        self.assertEqual(self.server.files("actioncache"), [])

    def test_the_doctor_builds_through_it(self):
        report = self.kbuild("doctor", *self.remote)
        self.assertIn("has a cache and workers", report)
        self.assertIn("0 steps found, 2 run", report)
        self.server.end(self.server.process)
        report = self.kbuild("doctor", *self.remote, status=1)
        self.assertRegex(report, "PROBLEM remote .* cannot be reached")


if __name__ == "__main__":
    unittest.main()
