"""Plugin folders as Hydra config sources.

A YAML file at the top of a plugin's folder is a stack. A subfolder is any other config group.
"""

from pathlib import Path

from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig

from skilltax.config.user_source import UserSource
from skilltax.config.validate import TARGET
from skilltax.harnesses.plugins import Plugin, discover

_STACK = "stack"


def add_plugins(search: ConfigSearchPath) -> None:
    SourcesRegistry.instance().register(_PluginSource)
    for plugin in discover():
        search.prepend(plugin.package, f"{_PluginSource.scheme()}://{plugin.folder}")


class _PluginSource(UserSource):
    @staticmethod
    def scheme() -> str:
        return "plugin"

    def load_config(self, config_path: str) -> ConfigResult:
        result = super().load_config(config_path.removeprefix(f"{_STACK}/"))
        if isinstance(result.config, DictConfig) and TARGET in result.config:
            plugin = Plugin(self.provider, Path(self.path))
            result.config[TARGET] = plugin.target(str(result.config[TARGET]))
        return result

    def is_group(self, config_path: str) -> bool:
        return config_path == _STACK or super().is_group(config_path)

    def is_config(self, config_path: str) -> bool:
        return "/" in config_path and super().is_config(config_path.removeprefix(f"{_STACK}/"))

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        if results_filter == ObjectType.GROUP or not config_path:
            return []
        folder = Path(self.path, "" if config_path == _STACK else config_path)
        return sorted(path.stem for path in folder.glob("*.yaml"))
