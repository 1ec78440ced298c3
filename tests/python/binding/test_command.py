"""`python -m keel generate`, on tiny checkpoints whose token n is byte n."""

import json
import os
import signal
import subprocess
import sys

import pytest

from keel import models
from models.checkpoints import END, START, USER


@pytest.fixture
def generate(python, checkpoint):
    def run(*arguments, folder=None, **options):
        model = folder or checkpoint()
        return python("-m", "keel", "generate", "--model", model, "--max-tokens", "40", *arguments, **options)

    return run


def report(process):
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_it_applies_the_chat_template_and_reports_in_json(generate, checkpoint):
    result = report(generate("⛵?", "--json", "--threads", "1", "--device", "host"))
    prompt = [START, USER, *"⛵?".encode(), END, *b"A:"]
    assert result["prompt_tokens"] == prompt
    assert result["tokens"] == list(models.generate(models.load(checkpoint()), prompt, 40, stop_tokens=[END]))
    text = bytes(token for token in result["tokens"] if token < 256).decode(errors="replace")
    assert result["text"] == text.rstrip("\N{REPLACEMENT CHARACTER}")
    assert result["tokens_per_second"] > 0
    assert result["prompt_tokens_per_second"] > 0


def test_it_streams_the_same_text_and_ends_with_speeds(generate):
    process = generate("--raw", "hello")
    expected = report(generate("--raw", "hello", "--json"))["text"] + "\n"
    assert process.stdout == expected.replace("\r\n", "\n").replace("\r", "\n")  # As the pipe is read.
    assert process.stderr.splitlines()[-1].startswith("prompt: 5 tokens, ")
    assert process.stderr.endswith(" tokens/s\n")


@pytest.mark.parametrize(
    ("prompt", "stdin", "expected"),
    [("a</s>", "", [*b"a", END]), ("", "", [START]), ("-", "\N{BYTE ORDER MARK}é\n", [*"é\n".encode()])],
    ids=["special", "empty", "stdin"],
)
def test_raw_prompts(generate, prompt, stdin, expected):
    assert report(generate("--raw", "--json", prompt, stdin=stdin))["prompt_tokens"] == expected


def test_a_sample_can_be_repeated_from_its_reported_seed(generate):
    options = "--json", "--temperature", "1.5", "--top-k", "50", "--top-p", "0.99"
    first = report(generate(*options))
    assert report(generate(*options, "--seed", str(first["seed"])))["tokens"] == first["tokens"]


def test_it_follows_the_checkpoint_and_says_where_it_does_not(generate, checkpoint):
    tokens = report(generate("--json"))["tokens"]
    folder = checkpoint(generation={"eos_token_id": [END, tokens[0]], "do_sample": True, "temperature": 0.6})
    process = generate("--json", folder=folder)
    result = report(process)
    assert (result["tokens"], result["text"], result["stop"]) == (tokens[:1], "", "stop_token")
    assert "--temperature 0.6" in process.stderr


def test_it_stops_where_the_context_ends(generate, checkpoint):
    result = report(generate("--json", "--raw", "x" * 27, folder=checkpoint(max_position_embeddings=30)))
    assert (len(result["tokens"]), result["stop"]) == (3, "context")


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--raw", "x" * 3000], 1, "3000 tokens, which leaves no room in the model's context of 2048"),
        ([b"caf\xe9"], 1, "not UTF-8"),
        (["--device", "abacus"], 1, "abacus"),
        (["--temperature", "-1"], 1, "temperature"),
        (["--threads", "0"], 2, "--threads"),
        (["--weights", "q5"], 2, "q5"),
    ],
    ids=["long", "latin-1", "device", "temperature", "threads", "weights"],
)
def test_bad_input_gets_a_message_and_no_traceback(generate, arguments, code, cause):
    process = generate(*arguments)
    assert (process.returncode, process.stdout) == (code, "")
    assert cause in process.stderr.splitlines()[-1]
    assert "Traceback" not in process.stderr


def in_shell(script, folder, **variables):
    """`generate` in the script stands for the command."""
    prelude = 'python=$0 model=$1; generate() { "$python" -m keel generate --model "$model" --max-tokens 1 "$@"; }; '
    command = ["sh", "-c", f"ulimit -t 20; {prelude}{script}", sys.executable, folder]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, encoding="utf-8", timeout=120)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("yes | generate -", "no room in the model's context of 2048"),
        ("generate --raw - </dev/zero", "no room in the model's context of 2048"),
        ("printf %3000s | generate --raw -", "3000 tokens, which leaves no room"),
        (r"printf 'caf\351' | generate --raw -", "not UTF-8: it has the stray byte 0xe9 after 'caf'"),
        ("generate - <&-", "standard input, which is closed"),
        ("generate >&-", "standard output is closed"),
    ],
    ids=["endless", "endless line", "long", "latin-1", "no input", "no output"],
)
def test_a_prompt_is_refused_before_any_weight_is_read(checkpoint, script, cause):
    folder = checkpoint()
    (folder / "model.safetensors").unlink()
    process = in_shell(script, folder)
    assert process.returncode == 1
    assert cause in process.stderr.splitlines()[-1]
    assert "Traceback" not in process.stderr


def test_a_long_text_of_few_tokens_is_read_whole(generate, checkpoint):
    folder = checkpoint()
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokenizer["normalizer"] = {"type": "Replace", "pattern": {"String": "é"}, "content": ""}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    process = generate("--raw", "--json", "-", folder=folder, stdin="a\r\n" + "é" * 200_000 + "\0 z")
    assert report(process)["prompt_tokens"] == list(b"a\r\n\0 z")


def test_an_ascii_locale_changes_no_prompt_or_path(checkpoint):
    process = in_shell("generate --raw --json '¿龍?'", checkpoint(), LC_ALL="C", PYTHONUTF8="0")
    assert report(process)["prompt_tokens"] == list("¿龍?".encode())


def test_text_that_the_terminal_cannot_show_is_replaced(generate):
    process = generate(PYTHONIOENCODING="ascii")
    assert process.returncode == 0
    assert "?" in process.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGPIPE], ids=["ctrl-c", "closed pipe"])
def test_it_ends_quietly_when_told_to(checkpoint, number):
    folder = checkpoint(max_position_embeddings=10**6, eos_token_id=None)
    command = [sys.executable, "-m", "keel", "generate", "--model", os.fspath(folder), "--max-tokens", "999000"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits it ignored.
    ) as process:
        try:
            assert process.stdout.read(1)
            if number == signal.SIGINT:
                process.send_signal(number)
            else:
                process.stdout.close()
            assert process.wait(60) == -number
        finally:
            process.kill()
        assert process.stderr.read() == b""
