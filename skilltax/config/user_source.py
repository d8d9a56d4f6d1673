"""A user's config folders as Hydra config sources, within the limits that Hydra lacks."""

import io
from pathlib import Path

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from skilltax.core import limits
from skilltax.formats.documents import parse_yaml
from skilltax.formats.text import read_text


def user_source(folder: Path) -> str:
    """The folder's entry in Hydra's search path."""
    SourcesRegistry.instance().register(UserSource)
    return f"{UserSource.scheme()}://{folder.resolve()}"


class UserSource(FileConfigSource):
    @staticmethod
    def scheme() -> str:
        return "user"

    def load_config(self, config_path: str) -> ConfigResult:
        """OmegaConf copies what an alias stands for, so the copies are counted first."""
        path = Path(self.path, self._normalize_file_name(config_path))
        if not path.is_file():
            return super().load_config(config_path)
        text = read_text(path, limits.CONFIG_FILE_BYTES)
        parse_yaml(text, str(path), duplicates="last", most_nodes=limits.CONFIG_NODES, hashes=False)
        return ConfigResult(
            config=OmegaConf.load(io.StringIO(text)),
            path=f"{self.scheme()}://{self.path}",
            provider=self.provider,
            header=self._get_header_dict(text),
        )
