"""Headless Firefox for local files, with its own traffic switched off."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver

from dev.processes import free_port, isolated_environment
from dev.tools import PREFIX, tool

_SWITCHED_OFF = (
    "app.normandy.enabled",
    "app.update.auto",
    "browser.region.update.enabled",
    "browser.safebrowsing.downloads.enabled",
    "browser.safebrowsing.malware.enabled",
    "browser.safebrowsing.phishing.enabled",
    "browser.search.update",
    "datareporting.healthreport.uploadEnabled",
    "datareporting.policy.dataSubmissionEnabled",
    "dom.push.connection.enabled",
    "extensions.getAddons.cache.enabled",
    "extensions.systemAddon.update.enabled",
    "extensions.update.enabled",
    "media.gmp-manager.updateEnabled",
    "network.captive-portal-service.enabled",
    "network.connectivity-service.enabled",
    "network.prefetch-next",
    "toolkit.telemetry.enabled",
)
_SETTINGS = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "ui.useOverlayScrollbars": 1,
}


@contextmanager
def firefox(home: Path) -> Iterator[webdriver.Firefox]:
    # With both paths given, Selenium Manager has nothing to fetch. These make sure of it.
    os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true")
    os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy"), "localhost"]))
    options = webdriver.FirefoxOptions()
    options.binary_location = tool("FirefoxApp/firefox")
    options.add_argument("-headless")
    for name, value in (dict.fromkeys(_SWITCHED_OFF, False) | _SETTINGS).items():
        options.set_preference(name, value)
    environment = isolated_environment(
        HOME=str(home),
        LD_LIBRARY_PATH=str(PREFIX / "lib"),
        FONTCONFIG_PATH=str(PREFIX / "etc/fonts"),
        MOZ_CRASHREPORTER_DISABLE="1",
        MOZ_REMOTE_SETTINGS_DEVTOOLS="1",
    )
    service = webdriver.FirefoxService(tool("geckodriver"), port=free_port(), env=environment)
    with webdriver.Firefox(options, service) as browser:
        browser.set_window_size(1280, 1000)
        yield browser
