import math

import pytest

from nopa_ros import NopaError
from nopa_ros.core.vocabulary import Term, default_vocabulary, load_vocabulary

DEFAULT = default_vocabulary()
INDOOR_COCO = """person, bicycle, bench, bird, cat, dog, backpack, umbrella, handbag, tie, suitcase, frisbee, skis,
snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, tennis racket, bottle, wine glass,
cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair,
couch, potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven,
toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear, hair drier, toothbrush"""
OUTDOOR_COCO = """car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant, stop sign,
parking meter, horse, sheep, cow, elephant, bear, zebra, giraffe"""


def names(vocabulary):
    return [term.name for term in vocabulary.terms if not term.background]


def from_file(tmp_path, text):
    (path := tmp_path / "names.txt").write_bytes(text.encode())
    return load_vocabulary([str(path)])


def test_coco_keeps_its_names():
    indoor, outdoor = ([name.strip() for name in text.split(",")] for text in (INDOOR_COCO, OUTDOOR_COCO))
    assert len(indoor + outdoor) == 80 and set(indoor) <= set(names(DEFAULT))
    assert [DEFAULT.term(name).name for name in indoor + outdoor] == indoor + outdoor


def test_the_default_names_are_complete_and_no_word_means_two_things():
    wholes = {word for term in DEFAULT.terms for word in (term.name, term.kind)}
    assert len(names(DEFAULT)) > 300
    for term in DEFAULT.terms:
        assert all(DEFAULT.find(word) is term for word in (term.name, *term.synonyms)), term.name
        assert set(term.part_of) <= wholes
        assert term.background or max(term.height_m + term.length_m) < 10


@pytest.mark.parametrize(
    ("word", "name"),
    [
        ("Sofas", "couch"),
        (" MUGS ", "cup"),
        ("shelves", "shelf"),
        ("knives", "knife"),
        ("boxes", "box"),
        ("puppies", "dog"),
        ("people", "person"),
        ("women", "person"),
        ("computer mice", "mouse"),
        ("Dining_Table", "dining table"),
        ("white-board", "whiteboard"),
        ("shoe", "shoes"),
        ("wine glasses", "wine glass"),
    ],
)
def test_lookup(word, name):
    assert DEFAULT.find(word).name == name


def test_kinds_parts_and_unknown_labels():
    assert DEFAULT.covers("Chairs", "armchair") and not DEFAULT.covers("armchair", "chair")
    assert DEFAULT.covers("sofa", "Couch") and not DEFAULT.covers("cup", "cupboard")
    assert DEFAULT.covers("forklifts", "Forklift") and not DEFAULT.covers("forklift", "fork")
    assert DEFAULT.covers("fruit", "banana") and DEFAULT.covers("screens", "tv")
    drawer, dresser = DEFAULT.find("drawer"), DEFAULT.find("dresser")
    assert drawer.is_part_of(dresser) and not dresser.is_part_of(drawer)
    assert DEFAULT.find("panes") is None and DEFAULT.term("Forklift").height_m == (0, math.inf)


def test_a_list_replaces_or_extends_the_default():
    assert load_vocabulary("") is DEFAULT
    mine = load_vocabulary("Forklift, sofa, chairs, floor")
    assert names(mine) == ["forklift", "sofa", "chair", "floor"] and mine.find("wall").background
    assert mine.find("couch").name == "sofa" and mine.find("sofa").height_m == DEFAULT.find("couch").height_m
    more = load_vocabulary(["default", "mug", "forklift"])
    assert names(more) == [*names(DEFAULT), "mug", "forklift"]
    assert [more.find(word).name for word in ("mugs", "cup", "teacup")] == ["mug", "cup", "cup"]
    assert more.covers("cup", "mug")


@pytest.mark.parametrize(
    "text",
    [
        "forklift\npallet jack\n",
        "\ufeffForklift\r\n\r\n  PALLET\u00a0 jack \r\nforklift",
        "# mine\nforklift  # the red one\npallet jack,\n",
        "forklift, pallet jack",
        "forklift;pallet jack\t",
        '["forklift", “pallet jack”]',
        "- forklift\n- pallet jack",
        "1. forklift\r2. pallet jack",
    ],
)
def test_files_as_people_type_them(tmp_path, text):
    assert names(from_file(tmp_path, text)) == ["forklift", "pallet jack"]


def test_fields(tmp_path):
    text = (
        "Tote | also: tub, KLT | kind: box | part of: rack | height: 0,1 – .4 m | length: 0.3-1 | place: Floor | flat"
    )
    vocabulary = from_file(tmp_path, f"default\n{text}\ndoor | flat: no\nperson | background")
    assert vocabulary.find("tubs") == Term(
        "tote", "box", ("tub", "klt"), ("rack",), (0.1, 0.4), (0.3, 1), place="floor", flat=True
    )
    assert not vocabulary.find("door").flat and vocabulary.find("door").place == "floor"
    assert "person" not in names(vocabulary)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("cup | heigth: 1-2", "not a field; try height"),
        ("cup | height: 2-1", "rising range"),
        ("cup | height: 5-20 cm", "in metres"),
        ("cup | place: table", "not one of floor"),
        ("cup, mug | flat", "one name"),
        ("| flat", "one name"),
        ("cup height: 1-2", "not a name"),
        ("x" * 101, "not a name"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, words):
    with pytest.raises(NopaError, match=f"line 2: .*{words}"):
        from_file(tmp_path, f"chair\n{line}")


def test_a_missing_or_empty_file_is_no_name(tmp_path):
    with pytest.raises(NopaError, match="cannot read"):
        load_vocabulary("no-such-names.txt")
    with pytest.raises(NopaError, match="holds no names"):
        from_file(tmp_path, "# nothing\n")


TABLES = [
    "forklift\npallet\n",
    "forklift,pallet",
    "Name\r\nforklift\r\npallet\r\n",
    "\ufeffsep=;\nID;Class name;Notes\n1;forklift;big, yellow\n2;pallet;\n",
    "Item name\nforklift\npallet\n",
    "```csv\nid,type\n1,forklift\n2,pallet\n```\n",
    '"sep=,"\nforklift\npallet',
    'Things in the hall,,\n,,\ncategory,label,count\nvehicle,forklift,"1,200"\nload,"pallet",3\n,,\n',
    "#\tnames\n1\tforklift\n2\tpallet\n",
    "0,forklift,0.5\n1,pallet,0.25\n",
    "# From the stores, 2026\nforklift,,\npallet,,\n",
    "forklift | also: truck, stacker\npallet\n",
]


@pytest.mark.parametrize("text", TABLES)
def test_a_table_gives_only_its_column_of_names(tmp_path, text):
    (path := tmp_path / "names.CSV").write_bytes(text.encode())
    vocabulary = load_vocabulary([str(path)])
    assert names(vocabulary) == ["forklift", "pallet"] == names(load_vocabulary(vocabulary.lines))


def test_a_table_may_hold_fields_and_a_thing_called_label(tmp_path):
    (path := tmp_path / "names.csv").write_text('name,Also,part_of,height\ntote,"tub, klt",rack,0.1-0.4\nlabel,,,\n')
    vocabulary = load_vocabulary([str(path)])
    assert vocabulary.terms[0] == Term("tote", "tote", ("tub", "klt"), ("rack",), (0.1, 0.4))
    assert names(vocabulary) == ["tote", "label"]
    path.write_text("tote\nlabel\npallet\n")
    assert names(load_vocabulary([str(path)])) == ["tote", "label", "pallet"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("forklift,a vehicle\npallet,of wood\n", "line 1: it has several columns; write `name`"),
        ("sep=,\nname,notes\nbox, large,heavy\n", "line 3: it has more cells"),
        ("id,name,notes\n", "holds no names"),
    ],
)
def test_a_table_that_is_in_doubt_is_refused(tmp_path, text, words):
    (path := tmp_path / "names.csv").write_text(text)
    with pytest.raises(NopaError, match=words):
        load_vocabulary([str(path)])
