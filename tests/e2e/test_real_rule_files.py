"""Codex refuses and takes the rules files that the other tests say it does."""

import subprocess

import pytest

from tests.e2e.test_real_codex import CODEX, codex  # noqa: F401
from tests.reports.test_rules import CODE, MISTAKES, RULES, write_rules


@pytest.mark.usefixtures("codex")
def test_which_files_codex_takes(home):
    def is_taken(content):
        argv = ["unshare", "-rn", CODEX, "execpolicy", "check", "--rules", write_rules(home, content), "a"]
        return subprocess.run(argv, env={"HOME": str(home.path)}, capture_output=True).returncode == 0

    good = [RULES, *CODE]
    assert [content for content in (*good, *(content for content, _ in MISTAKES)) if is_taken(content)] == good
