"""Other tools' files, with no flags."""

import json

from labeller.models import Content, Item, Label
from tests.builders import all_items


def choice(*chosen, name="quality"):
    return {"from_name": name, "type": "choices", "value": {"choices": list(chosen)}}


def chat(*texts):
    return [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(texts)]


def test_label_studio_choices_keep_who_gave_them(bring, stored):
    comment = {"from_name": "comment", "type": "textarea", "value": {"text": ["Too short"]}}
    annotations = [
        {"completed_by": 3, "result": [choice("Pass")]},
        {"completed_by": {"id": 4, "email": "annotator-2@example.org"}, "result": [choice("Fail"), comment]},
        {"completed_by": 5, "was_cancelled": True, "result": [choice("Pass")]},
        {"completed_by": 6, "result": []},
    ]
    tasks = [{"id": 17, "data": {"prompt": "Q", "response": "a"}, "annotations": annotations}]
    bring(json.dumps(tasks), name="export.json")
    assert stored() == [("Q", "a", "", "", {"user-3": "PASS", "annotator-2@example.org": "FAIL"})]
    assert (Item.objects.get().key, Label.objects.get(value="FAIL").note) == ("17", "Too short")


def test_label_studio_pairwise_asks_which_answer_was_on_the_left(bring, stored):
    result = [{"from_name": "pick", "type": "pairwise", "value": {"selected": "left"}}]
    data = {"prompt": "Q", "answer1": "a", "answer2": "b"}
    tasks = [{"id": 1, "data": data, "annotations": [{"completed_by": 1, "result": result}]}]
    assert "does not say which answer was on that side" in bring(tasks, code=2).stderr
    bring(tasks, "--value", "left=B", "--value", "right=A")
    assert stored() == [("Q", "a", "b", "", {"user-1": "B"})]


def test_of_several_questions_the_user_chooses_one(bring, stored):
    annotations = [{"completed_by": 1, "result": [choice("Pass"), choice("Fail", name="tone")]}]
    tasks = [{"id": 1, "data": {"prompt": "Q", "response": "a"}, "annotations": annotations}]
    bring(tasks, "--map", "label=tone")
    assert stored()[0][4] == {"user-1": "FAIL"}


def test_nested_argilla_warns_of_drafts(bring, stored):
    responses = {"best": [{"value": "A", "user_id": "u1"}, {"value": "B", "user_id": "u2"}]}
    result = bring(
        [{"id": "r", "fields": {"prompt": "Q", "response_a": "a", "response_b": "b"}, "responses": responses}]
    )
    assert stored() == [("Q", "a", "b", "", {"u1": "A", "u2": "B"})]
    assert "drafts" in result.json["warnings"][0]


def test_flat_argilla_keeps_submitted_responses(bring, stored):
    responses = {"ok.responses": ["pass", "fail"], "ok.responses.users": ["u1", "u2"]}
    row = {"id": "r", "prompt": "Q", "response": "a", **responses, "ok.responses.status": ["submitted", "draft"]}
    bring([row, row | {"id": "s", "prompt": "R"} | dict.fromkeys([*responses, "ok.responses.status"])])
    assert stored() == [("Q", "a", "", "", {"u1": "PASS"}), ("R", "a", "", "", {})]


def test_votes_on_a_pair_in_either_order_merge(bring, stored):
    talks = {"m1": chat("Q", "one", "More?", "one again"), "m2": chat("Q", "two", "More?", "two again")}

    def vote(first, second, winner, judge, turn):
        sides = {"model_a": first, "model_b": second, "conversation_a": talks[first], "conversation_b": talks[second]}
        return {"question_id": 81, **sides, "winner": winner, "judge": judge, "turn": turn}

    votes = [("m1", "m2", "model_a", "j1", 1), ("m2", "m1", "model_b", "j2", 1), ("m2", "m1", "both_bad", "j1", 2)]
    bring([vote(*cast) for cast in votes])
    first, second = stored()
    assert first == ("Q", "one", "two", "A", {"j1": "A", "j2": "A"})
    assert (second[1], second[4]) == ("two\n\n**User:** More?\n\n**Assistant:** two again", {"j1": "tie"})
    assert list(Item.objects.order_by("pk").values_list("model_a", flat=True)) == ["m1", "m2"]


def test_arenas_one_hot_columns_are_gold(bring, stored):
    header = "id,model_a,model_b,prompt,response_a,response_b,winner_model_a,winner_model_b,winner_tie\n"
    bring(header + '7,m1,m2,"[""Q""]","[""a""]","[null]",0,1,0\n8,m1,m2,R,a,b,0,0,1\n')
    assert stored() == [("Q", "a", "", "B", {}), ("R", "a", "b", "tie", {})]


def test_preference_rows_are_shuffled_the_same_way_each_time(bring, stored):
    rows = [{"prompt": f"Q{number}", "chosen": "good", "rejected": "bad"} for number in range(40)]
    bring(rows)
    assert all({"A": a, "B": b}[gold] == "good" for _, a, b, gold, _ in stored())
    assert 10 < all_items().filter(gold="A").count() < 30
    assert bring(rows).json["unchanged"] == 40


def test_preferences_as_messages_share_their_question(bring, stored):
    good, bad = ([{"role": "assistant", "content": text}] for text in ("good", "bad"))
    bring([{"chosen": chat("Q", "good"), "rejected": chat("Q", "bad")}])
    bring([{"input": {"messages": chat("R")}, "preferred_output": good, "non_preferred_output": bad}])
    assert [(question, {"A": a, "B": b}[gold]) for question, a, b, gold, _ in stored()] == [
        ("Q", "good"),
        ("R", "good"),
    ]


def test_the_last_assistant_turn_of_a_chat_is_the_answer(bring):
    messages = chat("Rain?", "Where?", "Here.", "No.")
    bring([{"messages": messages, "trace": "t1"}])
    content = Content.objects.get()
    assert (content.turns, content.answer_a, content.item.meta) == (messages[:3], "No.", {"trace": "t1"})
    assert content.item.project.graded == "answer"


def test_a_long_table_has_a_row_for_each_label(bring, stored):
    bring("id,question,answer,annotator,label\n1,Q,a,one,pass\n2,R,b,one,fail\n1,Q,a,two,pass\n2,,,Two,pass\n")
    assert stored() == [
        ("Q", "a", "", "PASS", {"one": "PASS", "two": "PASS"}),
        ("R", "b", "", "", {"one": "FAIL", "two": "PASS"}),
    ]
