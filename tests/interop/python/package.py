"""The Python package, on the real binary."""

import asyncio
import os
import pickle
import signal
import threading
import typing
import unittest
from typing import Annotated, Literal, TypedDict

import dsh
from case import Scratch, call

ESCAPE = call(
    "write",
    file_path="../outside.txt",
    content="x",
    sandbox_permissions="danger-full-access",
    justification="To see.",
)


def until_text(run):
    return next(notification.text for notification in run if notification.text)


class Plain(Scratch, unittest.TestCase):
    def harness(self, **more):
        harness = dsh.Harness(**self.options, **more)
        self.addCleanup(harness.close)
        return harness

    def test_a_session_id_keeps_the_conversation_and_its_shell(self):
        harness = self.harness(cordis=dsh.MINIMAL, session_root=self.root / "logs")
        harness.run("Run: mkdir d; cd d; word=kept; greet() { echo hello; }", session_id="s")
        answer = harness.run("Run: echo $(basename $PWD) $word $(greet)", session_id="s").final_response
        self.assertEqual(answer.strip(), "d kept hello")
        self.assertEqual(harness.run("Run: echo [$word]").final_response.strip(), "[]")
        offered = [tool["function"]["name"] for tool in self.model.requests[0]["tools"]]
        self.assertEqual(offered, ["bash", "str_replace_editor"])
        self.assertEqual(len(list(self.root.glob("logs/*/s/session.jsonl"))), 1)

    def test_the_sandbox_is_on_until_it_is_switched_off(self):
        self.harness(cordis=dsh.MINIMAL).run("Run: touch inside ../outside")
        self.assertEqual(
            [(self.workspace / "inside").exists(), (self.root / "outside").exists()], [True, False]
        )
        self.harness(permission_mode="danger-full-access").run("Run: touch ../outside")
        self.assertTrue((self.root / "outside").exists())

    def test_usage_is_of_one_run_with_its_subagents(self):
        session = self.harness().start_session()
        session.run("Hello")
        usage = session.run(call("subagent", description="Greet", prompt="Hello")).usage
        self.assertEqual((usage.requests, usage.input_tokens, usage.output_tokens), (3, 3000, 30))
        self.assertGreater(usage.cost, 0)
        self.assertIsNone(self.harness(model="unlisted").run("Hello").usage.cost)

    def test_a_failed_run_carries_its_error(self):
        result = self.harness().run("Fail 1: Hello")
        self.assertEqual(result.finish_reason, "error")
        self.assertIn("refused, as asked", result.error["message"])

    def test_a_stream_is_steered_and_cancelled(self):
        session = self.harness().start_session()
        run = session.stream("Stall")
        self.assertEqual(until_text(run), "Stalling")
        self.assertRaises(dsh.SessionBusyError, session.run, "Hello")
        session.steer("Never mind")
        session.cancel()
        self.assertEqual((run.result().finish_reason, run.result().final_response), ("aborted", "Stalling"))
        with session.stream("Stall") as run:
            until_text(run)
        self.assertEqual(session.run("Hello").final_response, "Echo: Hello")

    def test_a_timeout_cancels_the_run_and_keeps_the_session(self):
        session = self.harness().start_session()
        with self.assertRaises(TimeoutError) as late:
            session.run("Stall", timeout=0.2)
        self.assertEqual(pickle.loads(pickle.dumps(late.exception)).result.finish_reason, "aborted")
        self.assertEqual(session.run("Hello", timeout=60).finish_reason, "completed")

    def test_a_fork_and_a_session_with_its_own_workspace(self):
        (self.root / "other").mkdir()
        session = self.harness().start_session(cwd=self.root / "other")
        session.run("Run: touch made")
        self.assertTrue((self.root / "other/made").exists())
        fork = session.fork()
        session.close()
        session.run("Only in the first")
        self.assertEqual(fork.run("History").final_response.split("\n")[-1], "Run: touch made")

    def test_a_function_becomes_a_tool(self):
        class Size(TypedDict):
            width: int

        harness = self.harness()

        @harness.tool
        def paint(size: Size, hue: Annotated[Literal["red"] | None, "The colour"] = None) -> dict:
            """Paints a wall."""
            return {"litres": 10 // size["width"], "hue": hue}

        answer = harness.run(call("paint", size={"width": 5}, hue="red")).final_response
        self.assertEqual(answer, '{"hue":"red","litres":2}')
        self.assertIn("ZeroDivisionError", harness.run(call("paint", size={"width": 0})).final_response)
        self.assertIn(
            "must be one of", harness.run(call("paint", size={"width": 1}, hue="tan")).final_response
        )
        self.assertEqual(paint({"width": 10})["litres"], 1)

        @harness.tool
        @dsh.tool(name="late", description="Is added to a running harness.")
        async def unencodable():
            return object()

        self.assertIn("not JSON serializable", harness.run(call("late")).final_response)

    def test_what_cannot_be_a_tool_is_refused_at_once(self):
        def untypable(path: bytes):
            """Takes bytes."""

        self.assertRaisesRegex(TypeError, "cannot take", dsh.tool, untypable)
        self.assertRaisesRegex(TypeError, "docstring", dsh.tool, lambda: None)
        self.assertRaisesRegex(TypeError, "unknown option 'modle'", dsh.Harness, modle="x")

    def test_a_tool_that_the_runtime_refuses_does_not_spoil_the_next_start(self):
        def fine():
            """Has a name that no provider takes."""

        harness = self.harness()
        harness.start()
        self.assertRaises(dsh.JsonRpcError, harness.tool, dsh.tool(name="not a name")(fine))
        harness.close()
        self.assertEqual(harness.run("Hello", timeout=float("inf")).finish_reason, "completed")

    def test_only_a_clear_yes_approves(self):
        answers = [lambda asked: "no", lambda asked: 1 / 0, lambda asked: asked.deny("too bold")]
        harness = self.harness(approve=lambda asked: answers.pop(0)(asked))
        results = [harness.run(ESCAPE).final_response for _ in range(3)]
        self.assertIn("too bold", results[2])
        self.assertFalse((self.root / "outside.txt").exists())
        answers.append(lambda asked: asked.tool == "write" and "+x" in asked.detail)
        harness.run(ESCAPE)
        self.assertTrue((self.root / "outside.txt").exists())

    def test_a_dead_runtime_raises_with_its_stderr(self):
        plugins = self.root / "home/plugins"
        plugins.mkdir(parents=True)
        (plugins / "last.lua").write_text('return { apply = function() print("last words") end }')
        harness = self.harness()
        run = harness.stream("Stall")
        until_text(run)
        os.kill(harness.pid, signal.SIGKILL)
        self.assertRaisesRegex(dsh.TransportClosedError, "signal 9\n.*last words", run.result)
        self.assertRaisesRegex(dsh.TransportClosedError, "last words", harness.run, "Hello")

        (plugins / "last.lua").write_text("not Lua")
        self.assertRaisesRegex(dsh.TransportClosedError, "last.lua:1", self.harness().start)
        self.assertRaisesRegex(dsh.TransportClosedError, "absent", self.harness(dsh_bin="./absent").start)
        self.assertRaisesRegex(dsh.TransportClosedError, "no folder", dsh.Harness(cwd="absent").start)

    def test_a_session_that_is_not_open_has_nothing_to_stop(self):
        harness = self.harness()
        harness.start()
        session = harness.start_session()
        session.cancel()
        session.run("Hello")
        session.close()
        session.close()
        harness.close()
        session.close()
        self.assertIsNone(harness.pid)

    def test_a_session_keeps_its_own_workspace_in_the_next_runtime(self):
        (self.root / "other").mkdir()
        harness = self.harness()
        used, unused = (harness.start_session(cwd=self.root / "other") for _ in range(2))
        used.run("Hello")
        harness.close()
        for session in used, unused:
            self.assertEqual(session.run("Run: pwd").final_response.strip(), str(self.root / "other"))

    def test_the_runtime_stops_by_itself_although_a_child_holds_its_input(self):
        harness = self.harness(shutdown_timeout_seconds=60)
        harness.start()
        process = harness._client.connection.process
        self.addCleanup(os.close, os.dup(process.stdin.fileno()))
        harness.close()
        self.assertEqual(process.returncode, 0)

    def test_an_async_tool_runs_in_each_loop_that_uses_its_harness(self):
        @dsh.tool
        async def ping():
            """Answers."""
            return "pong"

        harness = dsh.AsyncHarness(**self.options, tools=[ping])
        self.addCleanup(lambda: asyncio.run(harness.close()))
        for _ in range(2):
            self.assertEqual(asyncio.run(harness.run(call("ping"))).final_response, "pong")

    def test_runs_can_start_a_harness_together_in_each_loop(self):
        harness = dsh.AsyncHarness(**self.options)

        async def both():
            try:
                return await asyncio.gather(harness.run("a"), harness.run("b"))
            finally:
                await harness.close()

        for _ in range(2):
            self.assertEqual([it.final_response for it in asyncio.run(both())], ["Echo: a", "Echo: b"])

    def test_a_typed_dict_keeps_its_descriptions_and_its_optional_keys(self):
        keys = {"title": Annotated[str, "One line"]}
        if hasattr(typing, "NotRequired"):
            keys["body"] = "typing.NotRequired[str]"

        def file(issue: TypedDict("Issue", keys)):
            """Files an issue."""

        schema = dsh.tool(file).definition["inputSchema"]["properties"]["issue"]
        self.assertEqual(schema["properties"]["title"], {"type": "string", "description": "One line"})
        self.assertEqual(schema["required"], ["title"])

    def test_the_option_tools_takes_plain_functions(self):
        def ping():
            """Answers."""
            return "pong"

        self.assertEqual(self.harness(tools=[ping]).run(call("ping")).final_response, "pong")

    def test_a_frozen_runtime_times_out_and_is_killed(self):
        harness = self.harness(request_timeout_seconds=0.2, shutdown_timeout_seconds=0.2)
        harness.start()
        pid = harness.pid
        os.kill(pid, signal.SIGSTOP)
        self.assertRaisesRegex(TimeoutError, "did not answer", harness.start_session().steer, "x" * 1_000_000)
        harness.close()
        self.assertRaises(ProcessLookupError, os.kill, pid, 0)


class Async(Scratch, unittest.IsolatedAsyncioTestCase):
    async def test_a_hundred_sessions_run_at_once(self):
        self.model.barrier = threading.Barrier(100)
        async with dsh.AsyncHarness(**self.options) as harness:
            results = await asyncio.gather(*(harness.run(f"Task {n}") for n in range(100)))
        self.assertEqual([each.final_response for each in results], [f"Echo: Task {n}" for n in range(100)])

    async def test_cancelling_a_task_cancels_its_run_and_its_tool(self):
        started, stopped = asyncio.Event(), asyncio.Event()

        @dsh.tool
        async def wait():
            """Waits."""
            started.set()
            try:
                await asyncio.Future()
            finally:
                stopped.set()

        async with dsh.AsyncHarness(**self.options, tools=[wait]) as harness:
            session = await harness.start_session()
            task = asyncio.create_task(session.run(call("wait")))
            await started.wait()
            task.cancel()
            await asyncio.wait_for(stopped.wait(), 60)
            await asyncio.wait([task])
            texts = [notification.text async for notification in await session.stream("Hello")]
            self.assertEqual("".join(texts), "Echo: Hello")
            with self.assertRaises(dsh.RunTimeoutError):
                await (await session.fork()).run("Stall", timeout=0.2)

    async def test_an_async_callback_approves(self):
        async def approve(asked):
            return asked.allow("session")

        async with dsh.AsyncHarness(**self.options, approve=approve) as harness:
            await harness.run(ESCAPE)
        self.assertTrue((self.root / "outside.txt").exists())

    async def test_a_session_that_never_ran_can_be_closed(self):
        async with dsh.AsyncHarness(**self.options) as harness:
            session = await harness.start_session()
            await session.cancel()
            await session.close()
            self.assertEqual((await session.run("Hello")).final_response, "Echo: Hello")

    async def test_a_session_keeps_its_own_workspace_in_the_next_runtime(self):
        async with dsh.AsyncHarness(**self.options) as harness:
            (self.root / "other").mkdir()
            session = await harness.start_session(cwd=self.root / "other")
            await harness.close()
            self.assertEqual(await session.get_working_directory(), str(self.root / "other"))
