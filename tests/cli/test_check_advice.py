"""What `kinrank check` advises."""

from pathlib import Path


def test_unread_counts_point_to_threshold(kinrank):
    Path("plays.dat").write_text("userID\tartistID\tweight\n1\t5\t13883\n2\t6\t90\n")
    assert "skipped: with --threshold" in kinrank("check", "plays.dat")


def test_id_is_suggested_first_under_a_plain_header(kinrank):
    Path("shop.csv").write_text("Handle,Title,Body (HTML)\nhat,Hat,<p>Warm</p>\n")
    message = kinrank("check", "shop.csv", fails=True)
    assert message.index("--id") < message.index("--names")
