from corral.text.ranking import rank, terms


def test_identifiers_are_split_and_words_are_stemmed():
    assert terms("What are the listOpenOrders of git_branches?") == ["list", "open", "order", "git", "branch"]


def test_a_rare_shared_word_outranks_a_common_one():
    scores = rank("list invoices", ["List users.", "List groups.", "Find an invoice.", "Tell the time."])
    assert scores[2] > scores[0] == scores[1] > scores[3] == 0


def test_text_without_spaces_is_matched():
    assert rank("东京的天气", ["查询天气", "发送邮件"])[0] > 0


def test_nothing_to_rank():
    assert rank("anything", []) == []
    assert rank("", [""]) == [0]


def test_a_word_matches_however_its_accents_and_widths_are_encoded():
    composed, decomposed, full_width = "caf\u00e9 menu", "cafe\u0301", "\uff4d\uff45\uff4e\uff55"

    assert rank(decomposed, [composed, "tea"])[0] > 0
    assert rank(full_width, [composed, "tea"])[0] > 0
