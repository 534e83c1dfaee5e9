"""The names of the classes and predicates of the released checkpoints, which hold only their counts."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.replace("_", " ") for name in text.split())


SCANNET_CLASSES = _names(
    "bathtub bed bookshelf cabinet chair counter curtain desk door floor otherfurniture picture refridgerator "
    "shower_curtain sink sofa table toilet wall window "
)
SCANNET_PREDICATES = _names("attached_to build_in connected_to hanging_on part_of standing_on supported_by ")
GENOME_CLASSES = _names(
    "airplane animal arm bag banana basket beach bear bed bench bike bird board boat book boot bottle bowl box boy "
    "branch building bus cabinet cap car cat chair child clock coat counter cow cup curtain desk dog door drawer "
    "ear elephant engine eye face fence finger flag flower food fork fruit giraffe girl glass glove guy hair hand "
    "handle hat head helmet hill horse house jacket jean kid kite lady lamp laptop leaf leg letter light logo man "
    "men motorcycle mountain mouth neck nose number orange pant paper paw people person phone pillow pizza plane "
    "plant plate player pole post pot racket railing rock roof room screen seat sheep shelf shirt shoe short "
    "sidewalk sign sink skateboard ski skier sneaker snow sock stand street surfboard table tail tie tile tire "
    "toilet towel tower track train tree truck trunk umbrella vase vegetable vehicle wave wheel window windshield "
    "wing wire woman zebra "
)
GENOME_PREDICATES = _names(
    "above across against along and at attached_to behind belonging_to between carrying covered_in covering eating "
    "flying_in for from growing_on hanging_from has holding in in_front_of laying_on looking_at lying_on made_of "
    "mounted_on near of on on_back_of over painted_on parked_on part_of playing riding says sitting_on standing_on "
    "to under using walking_in walking_on watching wearing wears with "
)

#: (class count, predicate count) to their names: 3RScan20, then Visual Genome
VOCABULARIES = {
    (len(classes), len(predicates)): (classes, predicates)
    for classes, predicates in ((SCANNET_CLASSES, SCANNET_PREDICATES), (GENOME_CLASSES, GENOME_PREDICATES))
}
