def test_a_row_counts_whatever_its_country(game, import_file):
    game.mode()
    rows = "playerId,score,country\na,3,UK\nb,2,XX\nc,1,Atlantis"
    done = import_file(rows, "--achieved-at", "2026-05-01")
    assert done.counts == (3, 0, 0)
    assert "2 of the rows have a country that is not" in done.out
    assert [entry["country"] for entry in game.top()["entries"]] == ["GB", None, None]
