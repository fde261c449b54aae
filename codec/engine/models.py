"""The models that a codec has at hand, and their networks, each built when it is first needed."""

import os
from functools import cache
from pathlib import Path

from ...checkpoints import shipped_name
from ...common.errors import ClipcodecError
from .model_file import ModelFile
from .placement import Placement
from .tiled_network import TiledNetwork

# In the environment, so that a loader's workers inherit it however they are started.
REGISTERED = "CLIPCODEC_MODELS"


def register_model(name_or_path: str | Path) -> None:
    """Lets this process, and those that it starts, open the files that a model of your own wrote."""
    path = str(ModelFile(name_or_path).path.absolute())
    os.environ[REGISTERED] = os.pathsep.join(dict.fromkeys([*_registered(), path]))


def _registered() -> list[str]:
    return [path for path in os.environ.get(REGISTERED, "").split(os.pathsep) if path]


@cache
def _shipped(name: str) -> ModelFile:
    return ModelFile(name)


class Models:
    """The loaded model, the shipped ones and the registered ones."""

    def __init__(self, loaded: ModelFile, placement: Placement) -> None:
        self.loaded, self.placement, identities = loaded, placement, loaded.identities()
        self.identity, self._by_identity = identities[0], dict.fromkeys(identities, loaded)
        self._networks: dict[tuple[ModelFile, bool], TiledNetwork] = {}

    def find(self, identity: bytes) -> ModelFile:
        """Returns the model whose files carry this identity."""
        if identity not in self._by_identity:
            self._by_identity[identity] = _search(identity)
        return self._by_identity[identity]

    def network(self, identity: bytes, for_tensors: bool = False) -> TiledNetwork:
        """Returns a model's network. `for_tensors` says that its pictures go to the device."""
        model = self.find(identity)
        key = model, self.placement.on_torch(model, for_tensors)
        if key not in self._networks:
            self._networks[key] = self.placement.network(*key)
        return self._networks[key]


def _search(identity: bytes) -> ModelFile:
    if name := shipped_name(identity):
        if not (model := _shipped(name)).digest.startswith(identity):
            raise ClipcodecError(f"{model.path} has been altered: install clipcodec again")
        return model
    for model in map(ModelFile, _registered()):
        if identity in model.identities():
            return model
    raise ClipcodecError(
        f"written by the model {identity.hex()}, which is not at hand: give that model's file "
        f"with --model, register_model or {REGISTERED}, or upgrade clipcodec"
    )
