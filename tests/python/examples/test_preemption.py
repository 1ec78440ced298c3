from models.hub import fetch


def test_the_chat_gets_the_same_tokens_beside_a_batch_job(example, capsys):
    script = example("preemption")
    fetch(script.MODEL)
    script.main(count=6)
    alone, *beside = capsys.readouterr().out.splitlines()
    assert "alone" in alone
    assert ["the same tokens" in line and "read 0 " not in line for line in beside] == [True, True]
