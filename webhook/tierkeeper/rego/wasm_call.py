"""Calls into Wasm without wasmtime-py's per-call type checks, which cost more than most rules."""

import ctypes

import wasmtime
from wasmtime import _bindings
from wasmtime._func import enter_wasm


class Int32Function:
    """An exported function whose parameters and single result are all i32, checked once."""

    def __init__(self, store: wasmtime.Store, function: wasmtime.Func) -> None:
        signature = function.type(store)
        types = [str(kind) for kind in (*signature.params, *signature.results)]
        if set(types) != {"i32"} or len(signature.results) != 1:
            raise wasmtime.WasmtimeError("the function must take and return i32 values")
        self._store = store
        self._function = function
        self._arity = len(signature.params)
        self._slots = (_bindings.wasmtime_val_raw * max(self._arity, 1))()
        self._words = memoryview(self._slots).cast("B").cast("I")
        self._stride = ctypes.sizeof(_bindings.wasmtime_val_raw) // 4

    def __call__(self, *arguments: int) -> int:
        if len(arguments) != self._arity:
            raise wasmtime.WasmtimeError(f"the function takes {self._arity} arguments")
        for index, argument in enumerate(arguments):
            self._words[index * self._stride] = argument
        with enter_wasm(self._store) as trap:
            error = _bindings.wasmtime_func_call_unchecked(
                self._store._context(),
                ctypes.byref(self._function._func),
                self._slots,
                len(self._slots),
                trap,
            )
            if error:
                raise wasmtime.WasmtimeError._from_ptr(error)
        return self._words[0]
