"""Everything that turns items into vectors, as one type with a few forms."""

from twoview.representations.base import Representation
from twoview.representations.blend import Blend
from twoview.representations.contrastive import (
    Eigenfunctions,
    EncoderOutput,
    Landmarks,
    SharedSpace,
)
from twoview.representations.fixed import Cached, FixedEncoder, Projection, SimpleFeatures
from twoview.representations.neighbours import Neighbours
from twoview.representations.pretrained import Pretrained

# By the name under which a run saves them.
FORMS: dict[str, type[Representation]] = {
    "encoder": EncoderOutput,
    "shared space": SharedSpace,
    "landmarks": Landmarks,
    "eigenfunctions": Eigenfunctions,
    "fixed encoder": FixedEncoder,
    "simple features": SimpleFeatures,
    "projection": Projection,
    "cache": Cached,
    "pretrained encoder": Pretrained,
    "blend": Blend,
    "neighbours": Neighbours,
}
