"""Scripts that are written for DeepSeek Harness's client. $CLIENT names the module to import it from."""

import importlib
import os
import unittest

from case import Scratch, call

DeepSeekHarness = importlib.import_module(os.environ["CLIENT"]).DeepSeekHarness


class UpstreamScripts(Scratch, unittest.TestCase):
    def harness(self, **more):
        return DeepSeekHarness(dsh_bin=os.environ["DSH_BIN"], **self.options, **more)

    def test_a_run_uses_tools_and_gives_the_last_answer(self):
        seen = []
        with self.harness(provider="deepseek-official", model="deepseek-v4-flash", max_tokens=999) as harness:
            result = harness.run("Run: echo é > made.txt; cat made.txt", on_notification=seen.append)
        self.assertEqual((result.final_response.strip(), result.finish_reason), ("é", "completed"))
        self.assertEqual((self.workspace / "made.txt").read_text(), "é\n")
        self.assertIn("tool/result", [event["type"] for event in result.events])
        self.assertEqual(seen[-1].payload["status"], "idle")
        self.assertEqual(self.model.requests[0]["max_tokens"], 999)

    def test_a_session_resumes_in_another_process(self):
        with self.harness() as first, self.harness() as second:
            first.run("Remember me", session_id="kept")
            self.assertRaisesRegex(Exception, "another process", second.resume_session, "kept")
            self.assertRaisesRegex(Exception, "no session", second.resume_session, "absent")
            first.close()
            self.assertIn("Remember me", second.resume_session("kept").run("History").final_response)

    def test_the_working_directory_moves_and_recovers(self):
        inner = self.workspace / "inner"
        inner.mkdir()
        with self.harness() as harness:
            session = harness.start_session()
            self.assertEqual(session.set_working_directory("inner"), str(inner))
            self.assertEqual(session.run("Run: pwd").final_response.strip(), str(inner))
            inner.rmdir()
            self.assertEqual(session.get_working_directory(), str(self.workspace))

    def test_a_subagent_is_announced_with_its_events(self):
        with self.harness() as harness:
            result = harness.run(call("subagent", description="Greet", prompt="Hello"))
        self.assertEqual(result.final_response, "Echo: Hello")
        started, finished = (
            each.payload for each in result.notifications if each.method.startswith("subagent.")
        )
        self.assertEqual((started["parentSessionId"], finished["status"]), (result.session_id, "ok"))
        self.assertIn(
            started["childSessionId"], [each.payload.get("sessionId") for each in result.notifications]
        )

    def test_failures_end_and_say_why(self):
        self.assertRaisesRegex(Exception, "nonesuch", self.harness(provider="nonesuch").start)
        self.assertRaisesRegex(Exception, "heroic", self.harness(reasoning_effort="heroic").start)
        self.assertRaisesRegex(Exception, "absent.yml", self.harness(patches=("absent.yml",)).start)
        with self.harness() as harness:
            self.assertEqual(harness.run("Fail 1: Hello", session_id="s").finish_reason, "error")
            self.assertRaisesRegex(Exception, "at most", harness.run, "x" * (33 << 20), session_id="s")
            self.assertEqual(harness.run("Hello", session_id="s").final_response, "Echo: Hello")

    def test_an_approval_that_nobody_answers_is_denied(self):
        asking = {"sandbox_permissions": "danger-full-access", "justification": "To see."}
        with self.harness() as harness:
            result = harness.run(call("write", file_path="../outside.txt", content="x", **asking))
        self.assertIn("nobody to ask", result.final_response)
        self.assertFalse((self.root / "outside.txt").exists())
