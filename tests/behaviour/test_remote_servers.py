"""Servers differ within what the API allows. A gateway makes ours behave as others do."""

import itertools
import time
import unittest

from harness import kernel
from remotes import Gateway, RemoteCase, Server, fields, message, totals

SHA256, QUEUED, EXECUTING = 1, 2, 3
FAILED_PRECONDITION, INTERNAL, UNAVAILABLE = 9, 13, 14


def with_cache(*capabilities):
    def answer(call):
        if call.method != "GetCapabilities":
            return call.forward()
        return [message((1, message((1, SHA256), *capabilities)), (2, message((2, 1))))]

    return answer


def in_stage(stage):
    return message((1, b"name"), (2, message((2, message((1, stage))))))


def ended_with(code):
    return message((1, b"name"), (3, 1), (5, message((2, message((3, message((1, code))))))))


class Servers(RemoteCase):
    def setUp(self):
        super().setUp()
        self.server = Server(self)

    def build_through(self, answer, *options, **gateway):
        self.gateway = Gateway(self, self.server, answer=answer, **gateway)
        return self.build_anew("--remote", self.gateway.url, *options)

    def assert_all_run(self, answer, *options):
        self.write("src/a.cu", kernel(value=str(time.time_ns() % 10**9)))
        self.assertEqual(totals(self.build_through(answer, "--remote-exec", *options)), (0, 2, 2))

    def first(self, method, times, instead):
        """An answer that does `instead` for the first calls of a method."""
        count = itertools.count()
        return lambda call: (
            instead(call) if call.method == method and next(count) < times else call.forward()
        )

    def test_a_limit_on_messages_that_is_not_advertised(self):
        for limit, table in ((2 << 20, 2500_000), (500_000, 700_000)):
            self.write(
                "src/a.cu", f"__device__ char t[{table}] = {{1}};\n" + kernel("k", "t[*out]")
            )
            options = [(f"grpc.max_{way}_message_length", limit) for way in ("receive", "send")]

            def answer(call, limit=limit):
                for reply in with_cache()(call):
                    # Ours sends pieces of 1 MiB, and whole files inside results.
                    if call.method == "Read":
                        (data,) = fields(reply, 10)
                        yield from (
                            message((10, data[i : i + limit // 2]))
                            for i in range(0, len(data), limit // 2)
                        )
                    else:
                        yield reply

            self.assertEqual(totals(self.build_through(answer, options=options)), (0, 0, 2))
            self.assertEqual(totals(self.build_through(answer, options=options)), (2, 0, 0))
            self.assert_as_local()

    def test_each_call_is_tried_again_while_the_server_is_unavailable(self):
        tries = {}

        def answer(call):
            tries.setdefault(call.method, itertools.count())
            return call.fail("UNAVAILABLE") if next(tries[call.method]) < 2 else call.forward()

        self.assert_all_run(answer)
        self.assertLessEqual({"Execute", "Write", "FindMissingBlobs", "BatchReadBlobs"}, set(tries))
        self.assert_all_run(self.first("Execute", 2, lambda _: [ended_with(UNAVAILABLE)]))

    def test_an_operation_that_the_server_forgets_is_started_again(self):
        started = self.first("Execute", 1, lambda _: [in_stage(EXECUTING)])
        self.assert_all_run(
            lambda call: call.fail("NOT_FOUND") if call.method == "WaitExecution" else started(call)
        )
        self.assertEqual(len(self.gateway.requests("Execute")), 3)

    def test_inputs_that_the_server_loses_are_uploaded_again(self):
        def lose_all(call, refuse):
            for path in self.server.files("cas"):
                path.unlink()
            return refuse(call)

        for refuse in (
            lambda call: call.fail("FAILED_PRECONDITION"),
            lambda _: [ended_with(FAILED_PRECONDITION)],
        ):
            self.assert_all_run(
                self.first("Execute", 1, lambda call, how=refuse: lose_all(call, how))
            )

    def test_a_failed_batch_or_blob_is_fetched_or_sent_alone(self):
        def each_fails(call):
            if call.method == "BatchUpdateBlobs":
                digests = [fields(blob, 1)[0] for blob in fields(call.requests[0], 2)]
                return [
                    message(*((1, message((1, d), (2, message((1, INTERNAL))))) for d in digests))
                ]
            if call.method == "BatchReadBlobs":
                status = (2, b"half a file"), (3, message((1, INTERNAL)))
                return [
                    message(*((1, message((1, d), *status)) for d in fields(call.requests[0], 2)))
                ]
            return call.forward()

        self.assert_all_run(each_fails)
        self.assert_all_run(
            lambda call: call.fail("INTERNAL") if "Batch" in call.method else call.forward()
        )
        self.assert_as_local()

    def test_one_corrupt_blob_or_failed_call_costs_one_step(self):
        self.write("src/b.cu", kernel("third"))
        output = self.build_through(
            self.first("UpdateActionResult", 1, lambda call: call.fail("INTERNAL"))
        )
        self.assertIn("3 stored, 1 fault", output)
        self.build_anew("--remote", self.server.url)
        corrupt = self.server.cubins()[0].name.encode()

        def answer(call):
            is_asked = "Read" in call.method and corrupt in call.requests[0]
            return call.fail("DATA_LOSS") if is_asked else call.forward()

        output = self.build_through(answer)
        self.assertIn("3 steps found, 0 run, 1 stored, 1 fault", output)
        self.assert_one_warning(output, "refused to read a file")

    def test_a_blob_over_the_limit_is_not_sent_and_the_rest_is(self):
        self.write("src/b.cu", "__device__ char t[200000] = {1};\n" + kernel("k", "t[*out]"))
        output = self.build_through(with_cache((8, 100_000)))
        self.assertIn("3 stored", output)
        self.assert_one_warning(output, "takes no file over 97.7 KiB")
        self.assertLess(max(path.stat().st_size for path in self.server.files("cas")), 100_000)

    def test_a_time_limit_over_the_servers_is_left_to_the_server(self):
        def answer(call):
            if call.method == "Execute":
                digest = fields(fields(call.requests[0], 6)[0], 1)[0].decode()
                (action,) = (p for p in self.server.files("cas") if p.name == digest[2:])
                if fields(action.read_bytes(), 6):
                    call.fail("INVALID_ARGUMENT")
            return call.forward()

        self.assert_all_run(answer, "--timeout=9000")
        self.assertEqual(len(self.gateway.requests("Execute")), 3)

    def test_every_request_names_the_digest_function(self):
        self.assert_all_run(lambda call: call.forward())
        for method, number in (
            ("Execute", 9),
            ("GetActionResult", 6),
            ("UpdateActionResult", 5),
            ("FindMissingBlobs", 3),
            ("BatchUpdateBlobs", 5),
            ("BatchReadBlobs", 4),
        ):
            named = {tuple(fields(request, number)) for request in self.gateway.requests(method)}
            self.assertEqual(named, {(SHA256,)}, method)

    def test_a_long_step_of_which_the_server_says_nothing(self):
        def slowly(call):
            yield in_stage(QUEUED)
            time.sleep(8)
            yield from call.forward()

        started = self.first("Execute", 1, slowly)
        self.assert_all_run(
            lambda call: [in_stage(EXECUTING)] if call.method == "WaitExecution" else started(call),
            "--remote-timeout=1",
        )
        self.assertTrue(self.gateway.requests("WaitExecution"))

    def test_a_quiet_stream_that_is_cut_again_and_again(self):
        held, count = [], itertools.count()

        def answer(call):
            if call.method == "Execute" and not held:
                held.append(list(call.forward())[-1])
            elif call.method != "WaitExecution":
                return call.forward()
            return held if next(count) == 10 else [in_stage(EXECUTING)]

        self.assert_all_run(answer)

    def test_a_queue_that_never_moves(self):
        def answer(call):
            return [in_stage(QUEUED)] if "Execut" in call.method else call.forward()

        output = self.build_through(answer, "--remote-exec", "--remote-timeout=1")
        self.assert_one_warning(output, "started no step in 6 s")

    def test_a_server_that_takes_no_updates_is_not_said_to_store(self):
        output = self.build_through(with_cache((2, message((1, 0)))))
        self.assertIn("0 stored", output)
        self.assertEqual(self.gateway.requests("UpdateActionResult"), [])
        self.assert_one_warning(output, "takes no results from you")


if __name__ == "__main__":
    unittest.main()
