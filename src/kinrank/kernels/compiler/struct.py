"""Objects whose fields and methods are the same from Python and from a kernel.

Python owns every array, so it can grow, inspect and save them with plain NumPy. A kernel gets one
pointer to a table of their addresses and shapes. Numba's own `structref` would count references
at each field read, and hide the fields from Python.
"""

import ctypes
import functools
import inspect
from typing import Any, ClassVar, dataclass_transform

import numpy as np
from llvmlite import ir
from numba import extending, typeof, types
from numba.core import cgutils
from numba.core.typing import templates

# A field's words hold a number, a struct's address, an array's address and shape, or a stream.
_WORDS = 4
_STREAM_PARTS = ("state", "next_uint64", "next_uint32", "next_double")
_STREAM_TYPE = typeof(np.random.default_rng(0))


@dataclass_transform(kw_only_default=True)
class Struct:
    """Declare fields as in a dataclass, and mark the methods that kernels call with `@kernel`.

    A field holds an int, a float, a C-ordered array of up to three dimensions, a NumPy `Generator`
    or another struct. Kernels may assign to numbers; only Python replaces the other fields.
    """

    fields: ClassVar[dict[str, int]] = {}  # name to first word
    scratch: ClassVar[tuple[str, ...]] = ()  # fields that are only work space, and are not saved
    _defaults: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        cls.fields, cls._defaults = dict(cls.fields), dict(cls._defaults)
        for name, kind in inspect.get_annotations(cls).items():
            if name == "scratch":
                continue
            word = cls.fields.setdefault(name, _WORDS * len(cls.fields))
            if name in vars(cls):
                cls._defaults[name] = vars(cls)[name]
            if kind in (int, float):
                setattr(cls, name, _number(word, kind))

    def __init__(self, **values: Any) -> None:
        table = np.zeros(_WORDS * len(self.fields), np.int64)
        vars(self).update(_ints=table.data, _floats=table.view(np.float64).data)
        vars(self)["_address"] = table.ctypes.data
        values = self._defaults | values
        for name in self.fields:
            setattr(self, name, values[name])
        kinds = tuple(_kind_of(getattr(self, name)) for name in self.fields)
        vars(self)["_numba_type_"] = _struct_type(type(self), kinds)

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        if isinstance(value, Struct | np.ndarray | np.random.Generator):
            if name in own and _kind_of(value) != _kind_of(own[name]):
                raise TypeError(f"{type(self).__name__}.{name} cannot change its type")
            for offset, word in enumerate(_words(value), self.fields[name]):
                own["_ints"][offset] = word
        object.__setattr__(self, name, value)

    def __reduce__(self) -> Any:
        # A copy needs a table of its own: the original's points into the original's arrays.
        values = {name: getattr(self, name) for name in self.fields}
        return _rebuild, (type(self), values)


def _rebuild(cls: type[Struct], values: dict[str, Any]) -> Struct:
    return cls(**values)


def _number(word: int, kind: type) -> property:
    view = "_ints" if kind is int else "_floats"
    return property(
        lambda self: self.__dict__[view][word],
        lambda self, value: self.__dict__[view].__setitem__(word, kind(value)),
    )


def _words(value: Any) -> tuple[int, ...]:
    if isinstance(value, Struct):
        return (vars(value)["_address"],)
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous or value.ndim >= _WORDS:
            raise TypeError("a struct holds C-ordered arrays of up to three dimensions")
        return (value.ctypes.data, *value.shape)
    parts = (getattr(value.bit_generator.ctypes, part) for part in _STREAM_PARTS)
    return tuple(ctypes.cast(part, ctypes.c_void_p).value or 0 for part in parts)


def _kind_of(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _array_type(value.dtype, value.ndim)
    if isinstance(value, np.random.Generator):
        return _STREAM_TYPE
    return vars(value)["_numba_type_"] if isinstance(value, Struct) else typeof(value)


@functools.cache
def _array_type(dtype: np.dtype[Any], ndim: int) -> Any:
    return typeof(np.zeros((1,) * ndim, dtype))


class _StructType(types.Type):  # type: ignore[misc]
    def __init__(self, cls: type[Struct], kinds: tuple[Any, ...]) -> None:
        self.cls = cls
        self.kinds = dict(zip(cls.fields, kinds, strict=True))
        parts = [str(kind) for kind in kinds if isinstance(kind, _StructType)]
        super().__init__(f"{cls.__name__}[{','.join(parts)}]")

    @property
    def key(self) -> Any:
        return self.cls, tuple(self.kinds.values())


_struct_type: Any = functools.cache(_StructType)


class _Method(types.BoundFunction):  # type: ignore[misc]
    """A kernel bound to a struct."""


@functools.cache
def _method(struct: _StructType, name: str) -> _Method:
    kernel = getattr(struct.cls, name)

    class Call(templates.AbstractTemplate):  # type: ignore[misc]
        key = kernel.key

        def generic(self, args: Any, keywords: Any) -> Any:
            return None if keywords else kernel.signature(struct, *args).as_method()

    return _Method(Call, struct)


class _Attributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:
        return struct.kinds[name] if name in struct.kinds else _method(struct, name)


def _unbox(struct: _StructType, value: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(value, "_address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return extending.NativeValue(pointer)


def _slot(builder: Any, table: Any, word: int, kind: Any) -> Any:
    words = builder.bitcast(table, ir.IntType(64).as_pointer())
    return builder.bitcast(cgutils.gep(builder, words, word), kind.as_pointer())


def _read(context: Any, builder: Any, struct: _StructType, table: Any, name: str) -> Any:
    kind, first = struct.kinds[name], struct.cls.fields[name]
    if isinstance(kind, types.Number):
        return builder.load(_slot(builder, table, first, context.get_value_type(kind)))

    def word(offset: int, as_type: Any) -> Any:
        loaded = builder.load(_slot(builder, table, first + offset, as_type))
        # No kernel can change this word, which lets the compiler lift the load out of loops.
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
        return loaded

    if isinstance(kind, _StructType):
        return word(0, context.get_value_type(kind))
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder)
        shape = [word(1 + axis, cgutils.intp_t) for axis in range(kind.ndim)]
        strides = [cgutils.intp_t(kind.dtype.bitwidth // 8)]
        for length in reversed(shape[1:]):
            strides.insert(0, builder.mul(strides[0], length))
        data = word(0, array.data.type)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()
    bits = context.make_helper(builder, types.NumPyRandomBitGeneratorType("bit_generator"))
    for offset, part in enumerate(_STREAM_PARTS):
        setattr(bits, f"fnptr_{part}" if offset else part, word(offset, cgutils.intp_t))
    stream = context.make_helper(builder, kind)
    stream.bit_generator = bits._getvalue()
    return stream._getvalue()


def _write(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    struct, given = signature.args
    kind = struct.kinds[name]
    if not isinstance(kind, types.Number):
        raise TypeError(f"a kernel cannot replace {struct.cls.__name__}.{name}")
    slot = _slot(builder, args[0], struct.cls.fields[name], context.get_value_type(kind))
    builder.store(context.cast(builder, args[1], given, kind), slot)


extending.register_model(_StructType)(extending.models.OpaqueModel)
extending.register_model(_Method)(extending.models.OpaqueModel)
extending.infer_getattr(_Attributes)
extending.unbox(_StructType)(_unbox)
extending.lower_getattr_generic(_StructType)(_read)
extending.lower_setattr_generic(_StructType)(_write)
