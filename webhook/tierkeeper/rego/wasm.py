"""The embedded engine: OPA's Wasm ABI on wasmtime."""

import ctypes
from contextlib import suppress
from functools import cache
from typing import NoReturn

import msgspec
import wasmtime

from tierkeeper.rego.bundle import Bundle
from tierkeeper.rego.errors import BundleError, EngineError
from tierkeeper.rego.wasm_call import Int32Function

_PAGE = 65536
_SPARE_PAGES = 8
MAX_MEMORY_BYTES = 512 << 20
# Wasm memory never shrinks, so an instance that one huge input has inflated is replaced.
_RECYCLE_ABOVE_BYTES = 32 << 20


class _Result(msgspec.Struct):
    result: msgspec.Raw


_RESULTS = msgspec.json.Decoder(list[_Result])


@cache
def _runtime() -> wasmtime.Engine:
    config = wasmtime.Config()
    # Compiled code is kept in the user's cache folder. Without one, each start compiles anew.
    with suppress(wasmtime.WasmtimeError):
        config.cache = True
    return wasmtime.Engine(config)


class WasmEngine:
    """Evaluates one bundle. Not for use from several threads at once."""

    def __init__(self, bundle: Bundle) -> None:
        try:
            self._module = wasmtime.Module(_runtime(), bundle.wasm)
            self._instance: _Instance | None = _Instance(self._module)
        except (wasmtime.WasmtimeError, wasmtime.Trap, KeyError) as error:
            raise BundleError(f"its policy.wasm cannot be run: {error}") from error

    def evaluate(self, document: bytes) -> bytes:
        """The entrypoint's value, as JSON, for an input given as JSON."""
        # An instance that failed half-way may be corrupt: it is put back only after a success.
        instance, self._instance = self._instance, None
        try:
            instance = instance or _Instance(self._module)
            results = _RESULTS.decode(instance.evaluate(document))
        except (wasmtime.WasmtimeError, wasmtime.Trap, msgspec.DecodeError) as error:
            raise EngineError(f"Rego evaluation failed: {error}") from error
        if instance.memory_bytes() <= _RECYCLE_ABOVE_BYTES:
            self._instance = instance
        if len(results) != 1:
            raise EngineError("the Rego result is undefined")
        return bytes(results[0].result)


class _Instance:
    def __init__(self, module: wasmtime.Module) -> None:
        self._store = store = wasmtime.Store(_runtime())
        store.set_limits(memory_size=MAX_MEMORY_BYTES)
        linker = wasmtime.Linker(_runtime())
        for needed in module.imports:
            name, kind = needed.name or "", needed.type
            if isinstance(kind, wasmtime.MemoryType):
                self._memory = wasmtime.Memory(store, kind)
                # The minimum that opa declares leaves no room for the module's own start-up.
                self._memory.grow(store, _SPARE_PAGES)
                linker.define(store, needed.module, name, self._memory)
            elif isinstance(kind, wasmtime.FuncType):
                linker.define_func(needed.module, name, kind, _abort, access_caller=True)
        exports = linker.instantiate(store, module).exports(store)

        def function(name: str) -> Int32Function:
            exported = exports[name]
            if not isinstance(exported, wasmtime.Func):
                raise KeyError(name)
            return Int32Function(store, exported)

        # The address is stable: wasmtime reserves the whole 32-bit range up front.
        self._base = ctypes.addressof(self._memory.data_ptr(store).contents)
        self._eval = function("opa_eval")
        if missing := msgspec.json.decode(
            self._string(function("opa_json_dump")(function("builtins")()))
        ):
            raise BundleError(f"the embedded engine lacks the built-in {', '.join(missing)}")
        address = function("opa_malloc")(2)
        self._write(address, b"{}")
        self._data = function("opa_json_parse")(address, 2)
        self._heap = function("opa_heap_ptr_get")()

    def evaluate(self, document: bytes) -> bytes:
        # Each evaluation starts from the same heap mark, so nothing accumulates.
        self._write(self._heap, document)
        end = self._heap + len(document)
        return self._string(self._eval(0, 0, self._data, self._heap, len(document), end, 0))

    def memory_bytes(self) -> int:
        return self._memory.data_len(self._store)

    def _write(self, address: int, data: bytes) -> None:
        shortfall = address + len(data) - self.memory_bytes()
        if shortfall > 0:
            self._memory.grow(self._store, -(-shortfall // _PAGE))
        ctypes.memmove(self._base + address, data, len(data))

    def _string(self, address: int) -> bytes:
        return ctypes.string_at(self._base + address)


def _abort(caller: wasmtime.Caller, address: int, *_: int) -> NoReturn:
    memory = caller["memory"]
    assert isinstance(memory, wasmtime.Memory)
    reason = memory.read(caller, address, address + 512).partition(b"\0")[0]
    raise EngineError(f"Rego evaluation failed: {reason.decode(errors='replace')}")
