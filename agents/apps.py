from importlib import import_module

from django.apps import AppConfig
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured


class AgentsConfig(AppConfig):
    name = "agents"

    def ready(self) -> None:
        for module in ("runs", "assigning"):
            import_module(f"agents.{module}")  # Registers its listeners.
        for plugin in settings.PLUGINS:
            try:
                import_module(plugin)
            except ModuleNotFoundError as error:
                raise ImproperlyConfigured(
                    f"ANSWERABLE_PLUGINS names {plugin}, which cannot be imported: {error}."
                ) from None
        import_module("shop.payments").check_setting()
