"""Everything that turns items into vectors, as one type with a few forms."""

from twoview.representations.base import Representation
from twoview.representations.contrastive import (
    Eigenfunctions,
    EncoderOutput,
    Landmarks,
    SharedSpace,
)
from twoview.representations.fixed import Cached, FixedEncoder, Projection, SimpleFeatures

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
}
