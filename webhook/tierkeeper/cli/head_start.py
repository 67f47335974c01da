"""Compile the built-in rules while a command imports the rest of itself.

Without wasmtime's cache, as on a fresh CI runner, that is half of a short run. It needs no GIL.
"""

import sys
import threading

from tierkeeper.rego.rulebook import Rulebook

# The thread gives up the GIL at each call into C, and by default waits 5 ms to get it back.
_SWITCH_SECONDS = 0.0001


class EarlyRulebook:
    def __init__(self) -> None:
        self._outcome: Rulebook | Exception
        self._thread = threading.Thread(target=self._load, name="rulebook")
        self._thread.start()

    def result(self) -> Rulebook:
        self._thread.join()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    def _load(self) -> None:
        usual = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            self._outcome = Rulebook()
        except Exception as error:
            self._outcome = error
        finally:
            sys.setswitchinterval(usual)
