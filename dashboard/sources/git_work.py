"""Tells the commits and pull requests that a session made from those that it only read about."""

from __future__ import annotations

import re

from msgspec import Struct, field

from dashboard import text
from dashboard.model.items import Commit, PullRequest
from dashboard.sources.reader import Log

#: What may stand before a program's name, and the options that may stand between git and its command.
_START = r"""(?:^|[;&|({`]|\b(?:then|do|else|env|sudo|time|exec|command|xargs|rtk|timeout +\w+) |-l?c +['"])"""
_WORD = r"""(?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+'|[^\s"';&|]){0,400}+"""
_ASSIGNMENTS = rf"[ \t]{{0,99}}+(?:\w{{1,99}}+={_WORD} +){{0,9}}(?:/[\w/]{{1,99}}/)?"
_OPTIONS = rf"(?: +(?:-[Cc] +|--){_WORD}){{0,9}}"
_COMMITS = re.compile(
    rf"{_START}{_ASSIGNMENTS}git{_OPTIONS} +(?:commit|ci|cherry-pick|revert|merge|rebase)(?![\w-])", re.MULTILINE
)
_LISTS = re.compile(rf"\bgit{_OPTIONS} +(?:log|show)\b")
_NAMES_HEAD = re.compile(r"\brev-parse +(?:--short\S{0,9} +)?HEAD(?![~^:@])")
_OPENS = re.compile(rf"{_START}{_ASSIGNMENTS}(?:gh +pr|glab +mr) +(?:create|new)\b", re.MULTILINE)
_CHANGES = re.compile(r"\bgh +pr +(?:edit|comment|merge|close|ready|review|checkout|view)\b")
_SHA = re.compile(r"[0-9a-f]{7,64}")
_COMMITTED = re.compile(rf"^\[(?:[^\s\]]+|detached HEAD)(?: \([^)\n]{{1,40}}\))? ({_SHA.pattern})\] (.*)", re.MULTILINE)
_LISTED = re.compile(rf"^(?:\* )?({_SHA.pattern}) (?:\((?:HEAD|origin/|tag: )[^)\n]*\) )?(.+)", re.MULTILINE)
_ALONE = re.compile(rf"^({_SHA.pattern})\r?$", re.MULTILINE)
_MESSAGE = re.compile(
    r"""(?:\s-[a-zA-Z]{0,5}m *|\s--message[= ]|\s-[a-zA-Z]{0,5}F *- )"""
    r"""(?:(?:"\$\(cat )?<<-? ?\S{1,40}[^\n]{0,400}\n(.+)|"((?:[^"\\\n]|\\.)+)|'([^'\n]+)|([^\s;&|]+))"""
)
_URL = re.compile(r"https?://[\w.:-]{1,200}/[\w./-]{1,200}?/(?:pull|merge_requests)/(\d{1,9})(?!\d)")
_URL_ALONE = re.compile(rf"^ *({_URL.pattern})\s*$", re.MULTILINE)
_REMEMBERED = 50
_LONGEST_SUBJECT = 200


def may_concern(command: str) -> bool:
    return "git" in command or "gh " in command or "glab " in command


def opens_pull_request(tool: str) -> bool:
    return tool.endswith(("create_pull_request", "create_merge_request"))


class GitWork(Struct, omit_defaults=True, gc=False):
    #: The latest hashes, and the URLs that have been judged. One output can be logged several times.
    shas: list[str] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    #: The subjects of the commits that were made quietly, until git lists them with their hashes.
    quiet: list[str] = field(default_factory=list)
    #: The pull requests that the harness tied to this turn. It also does so for one that was only changed.
    links: list[str] = field(default_factory=list)
    changed_one: bool = False

    def ran(self, log: Log, command: str, output: str, *, has_succeeded: bool) -> None:
        output = text.without_escapes(output)
        if "git" in command:
            self._find_commits(log, command, output, has_succeeded=has_succeeded)
        if opened := len(_OPENS.findall(command)):
            existed = "already exists" in output
            for url, _ in _URL_ALONE.findall(output)[:opened]:
                if existed:
                    self.rule_out(url)
                else:
                    self.add_pull_request(log, url)
        elif _CHANGES.search(command):
            self.changed_one = True

    def _find_commits(self, log: Log, command: str, output: str, *, has_succeeded: bool) -> None:
        if commits := list(_COMMITS.finditer(command)):
            printed = _COMMITTED.findall(output)
            for sha, subject in printed:
                self.add_commit(log, sha, subject)
            # A pipe or a later command hides the exit code of a commit that failed.
            if not printed and has_succeeded and "nothing to commit" not in output:
                self._made_quietly(log, command, commits, output)
        if self.quiet and _LISTS.search(command):
            for sha, subject in _LISTED.findall(output):
                if subject.strip() in self.quiet:
                    self.quiet.remove(subject.strip())
                    self.add_commit(log, sha, subject)

    def _made_quietly(self, log: Log, command: str, commits: list[re.Match[str]], output: str) -> None:
        subjects = [_subject(command, found.end()) for found in commits[-_REMEMBERED:] if found[0].endswith("commit")]
        asks_for_hash = _NAMES_HEAD.search(command, commits[-1].end())
        if subjects and asks_for_hash and (shas := _ALONE.findall(output)):
            self.add_commit(log, shas[-1], subjects.pop())
        self.quiet = [*self.quiet, *filter(None, subjects)][-_REMEMBERED:]

    def add_commit(self, log: Log, sha: str, subject: str) -> None:
        if _SHA.fullmatch(sha) and sha[:7] not in self.shas:
            self.shas = [*self.shas[-_REMEMBERED:], sha[:7]]
            log.add(Commit(), text.one_line(subject, _LONGEST_SUBJECT), sha)
            if not log.inherited:
                log.session.counts.commits += 1

    def tool_opened(self, log: Log, output: str) -> None:
        if found := _URL.search(output):
            self.add_pull_request(log, found[0])

    def add_pull_request(self, log: Log, url: str) -> None:
        if (found := _URL.fullmatch(url)) and url not in self.urls:
            self.rule_out(url)
            log.add(PullRequest(), url, found[1])

    def rule_out(self, url: str) -> None:
        if url and url not in self.urls:
            self.urls = [*self.urls[-_REMEMBERED:], url]

    def linked(self, url: str, *, is_own: bool) -> None:
        if is_own:
            self.links = [*self.links[-_REMEMBERED:], url]
        else:
            self.rule_out(url)

    def accept_links(self, log: Log) -> None:
        """At the end of a turn, a link that no command explains is taken for a pull request that it opened."""
        for url in self.links:
            if self.changed_one:
                self.rule_out(url)
            else:
                self.add_pull_request(log, url)
        self.links, self.changed_one = [], False


def _subject(command: str, start: int) -> str:
    message = _MESSAGE.search(command, start, start + 2000)
    written = next(filter(None, message.groups()), "") if message else ""
    return re.sub(r'\\(["`$])', r"\1", written).strip()[:_LONGEST_SUBJECT]
