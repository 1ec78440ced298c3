// Repeats a call on the host without running any Python.
//
// The package alone knows how arguments map to ports and which outputs to allocate. That depends only on a call's
// pattern: its numbers, texts and nesting, and its arrays' types and shapes. So the package is asked once for each
// pattern, and answers with a recipe. keel/_replay.py is the other half.
#include "replay.h"

#include <nanobind/stl/vector.h>

#include <cstring>
#include <memory_resource>

#include "arrays.h"
#include "borrowing.h"
#include "values.h"

namespace keel::python {
namespace {

constexpr size_t kMostArrays = 32;
constexpr Py_ssize_t kMostRecipes = 1024;

class Recipe {
 public:
  static constexpr int32_t kAbsent = -1;
  static constexpr int32_t kNew = -2;

  struct Output {
    int32_t array;  // Its place among the call's arrays, kAbsent or kNew.
    keel_dtype dtype;
    std::vector<int64_t> shape;
    TensorClass::Form form;
    bool is_small;
  };

  // Each output is (array, dtype's code, dtype, shape, dense strides, whether it is small).
  Recipe(nb::handle_t<Device> device_handle, nb::handle_t<Op> op_handle, std::vector<int32_t> input_arrays,
         const nb::list& described, bool as_tuple)
      : device(nb::cast<const Device&>(device_handle).get()),
        op(nb::cast<const Op&>(op_handle).get()),
        inputs(std::move(input_arrays)),
        is_tuple(as_tuple),
        device_owner(nb::borrow(device_handle)),
        op_owner_(nb::borrow(op_handle)) {
    for (const nb::handle output : described) {
      outputs.push_back({nb::cast<int32_t>(output[0]),
                         nb::cast<keel_dtype>(output[1]),
                         nb::cast<std::vector<int64_t>>(output[3]),
                         {output[2], output[3], output[4]},
                         nb::cast<bool>(output[5])});
    }
  }

  keel_device* device;
  keel_op* op;
  std::vector<int32_t> inputs;
  std::vector<Output> outputs;
  bool is_tuple;
  nb::object device_owner;

 private:
  nb::object op_owner_;
};

// What the package gave to set this up. It is never destroyed.
struct Package {
  TensorClass tensor;
  nb::handle device_type;
  nb::handle shared_devices;  // By name.
  nb::handle general;
  nb::handle plan;
};
const Package* package = nullptr;

// A dict of recipes by pattern, or None if the owner is not on the host.
nb::object recipes_of(nb::handle owner) {
  static PyObject* const kName = PyUnicode_InternFromString("_recipes");
  return nb::getattr(owner, kName);
}

// One call's pattern and arrays.
class Arguments {
 public:
  struct Array {
    explicit Array(nb::handle given) : object(nb::borrow(given)) {}

    nb::object object;
    nb::object device;  // Of a keel.Tensor.
    keel_tensor_desc desc;
    ForeignArray foreign;
  };

  Arguments() {}  // NOLINT(modernize-use-equals-default): that would clear its room.
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments() { std::destroy(arrays().begin(), arrays().end()); }

  // False if it holds anything that a pattern cannot.
  [[nodiscard]] bool add(PyObject* value, int depth = 0) {
    return value == Py_None ? put('N') : add_present(value, depth);  // Most are None, so this part is inlined.
  }

  [[nodiscard]] bool add_present(PyObject* value, int depth) {
    constexpr int kDeepest = 4;
    if (package->tensor.has_instance(value)) return add_array(value);
    if (PyLong_CheckExact(value) || PyBool_Check(value)) {
      int overflow = 0;
      return put('i') && put(PyLong_AsLongLongAndOverflow(value, &overflow)) && overflow == 0;
    }
    if (PyUnicode_Check(value)) {
      constexpr uint8_t kNoAscii = 0xFF;
      return PyUnicode_IS_COMPACT_ASCII(value) && put('s') &&
             put_bytes(PyUnicode_DATA(value), PyUnicode_GET_LENGTH(value)) && put(kNoAscii);
    }
    if (PyFloat_CheckExact(value)) return put('f') && put(PyFloat_AS_DOUBLE(value));
    if (PyTuple_CheckExact(value) || PyList_CheckExact(value)) {
      bool added = depth < kDeepest && put('(');
      for (Py_ssize_t i = 0; added && i < PySequence_Fast_GET_SIZE(value); ++i) {
        added = add(PySequence_Fast_GET_ITEM(value, i), depth + 1);
      }
      return added && put(')');
    }
    if (PyDict_CheckExact(value)) {
      bool added = depth < kDeepest && put('{');
      PyObject* name = nullptr;
      PyObject* item = nullptr;
      for (Py_ssize_t at = 0; added && PyDict_Next(value, &at, &name, &item);) {
        added = PyUnicode_Check(name) && add(name) && add(item, depth + 1);
      }
      return added && put('}');
    }
    return add_array(value);
  }

  template <class T>
  [[nodiscard]] bool put(T value) {
    return put_bytes(&value, sizeof value);
  }

  [[nodiscard]] nb::bytes pattern() const { return nb::bytes(pattern_.data(), size_); }
  [[nodiscard]] std::span<Array> arrays() { return {reinterpret_cast<Array*>(room_.data()), count_}; }

 private:
  bool put_bytes(const void* data, size_t bytes) {
    if (bytes > pattern_.size() - size_) return false;
    std::memcpy(&pattern_[std::exchange(size_, size_ + bytes)], data, bytes);
    return true;
  }

  bool add_array(nb::handle value) {
    if (count_ == kMostArrays) return false;
    Array& array = *new (&room_[count_ * sizeof(Array)]) Array(value);
    ++count_;
    if (package->tensor.has_instance(value)) {
      const Tensor* const handle = nb::cast<const Tensor*>(package->tensor.handle_of(value));
      if (!handle->host_memory()) return false;
      array.desc = *handle->host_memory();
      array.device = package->tensor.device_of(value);
    } else if (!array.foreign.borrow(value, array.desc)) {
      return false;
    }
    return put('a') && put(static_cast<char>(array.desc.dtype)) && put(static_cast<char>(array.desc.rank)) &&
           put_bytes(array.desc.shape, array.desc.rank * sizeof(int64_t));
  }

  size_t size_ = 0;
  size_t count_ = 0;
  std::array<char, 1024> pattern_;
  alignas(Array) std::array<std::byte, kMostArrays * sizeof(Array)> room_;
};

// As keel.run() chooses it. Null if that would open one, or refuse.
nb::handle choose_device(nb::handle given, Arguments& arguments) {
  static PyObject* const kHost = PyUnicode_InternFromString("host");
  if (given.is_none()) {
    for (const Arguments::Array& array : arguments.arrays()) {
      if (array.device.is_valid()) return array.device;
    }
    given = kHost;
  }
  if (PyUnicode_CheckExact(given.ptr())) return PyDict_GetItem(package->shared_devices.ptr(), given.ptr());
  return given.type().is(package->device_type) ? given : nb::handle();
}

nb::object tensor_for(const Arguments::Array& place, const Recipe& recipe, const Recipe::Output& output,
                      nb::handle device) {
  if (place.device.is_valid()) return place.object;
  return package->tensor.make(wrap_owned(recipe.device, place.desc, place.object), device,
                              {output.form.dtype, output.form.shape, to_python(place.desc.strides, place.desc.rank)});
}

nb::object follow(const Recipe& recipe, std::span<const Arguments::Array> arrays, nb::handle device) {
  struct Made {
    Tensor tensor;
    keel_tensor_desc desc;
  };
  std::array<std::byte, 1024> stack;  // NOLINT(cppcoreguidelines-pro-type-member-init): it is only room.
  std::pmr::monotonic_buffer_resource room(stack.data(), stack.size());
  std::pmr::vector<Made> made(recipe.outputs.size(), &room);
  std::pmr::vector<const keel_tensor_desc*> ports(&room);
  ports.reserve(recipe.inputs.size() + made.size());
  const auto desc_of = [&](int32_t array) { return array < 0 ? nullptr : &arrays[array].desc; };
  for (const int32_t array : recipe.inputs) ports.push_back(desc_of(array));
  {
    const WithoutGil unlocked;
    for (size_t i = 0; i < made.size(); ++i) {
      const Recipe::Output& output = recipe.outputs[i];
      ports.push_back(output.array == Recipe::kNew ? &made[i].desc : desc_of(output.array));
      if (output.array != Recipe::kNew) continue;
      check(keel_tensor_create(recipe.device, output.dtype, output.shape.data(), output.shape.size(), nullptr, 0,
                               made[i].tensor.out()));
      made[i].desc.size = sizeof(keel_tensor_desc);
      check(keel_tensor_describe(*made[i].tensor.out(), &made[i].desc));
    }
    check(
        keel_op_call(recipe.op, ports.data(), recipe.inputs.size(), ports.data() + recipe.inputs.size(), made.size()));
  }

  const auto result = [&](size_t i) {
    const Recipe::Output& output = recipe.outputs[i];
    if (output.array == Recipe::kNew && output.is_small) made[i].tensor.hold_device(recipe.device_owner);
    return output.array == Recipe::kNew ? package->tensor.make(std::move(made[i].tensor), device, output.form)
                                        : tensor_for(arrays[output.array], recipe, output, device);
  };
  const nb::object results = recipe.is_tuple ? nb::object(nb::list()) : nb::object();
  for (size_t i = 0; i < made.size(); ++i) {
    if (recipe.outputs[i].array == Recipe::kAbsent) continue;
    if (!recipe.is_tuple) return result(i);
    nb::borrow<nb::list>(results).append(result(i));
  }
  return nb::tuple(results);
}

// Null if the call is not one for a recipe.
nb::object try_replay(std::span<PyObject* const> given) {
  const nb::handle reader = given[0];
  const nb::handle op = given[1];
  Arguments arguments;
  if (!arguments.put(reader.ptr())) return {};
  for (PyObject* const value : given.subspan(3)) {
    if (!arguments.add(value)) return {};
  }
  const nb::object device = nb::borrow(choose_device(given[2], arguments));
  if (!device.is_valid()) return {};
  const nb::object recipes = recipes_of(op.is_none() ? nb::handle(device) : op);
  if (!PyDict_CheckExact(recipes.ptr())) return {};

  const nb::bytes pattern = arguments.pattern();
  nb::object recipe = nb::borrow(PyDict_GetItem(recipes.ptr(), pattern.ptr()));
  if (!recipe.is_valid()) {
    nb::list types;
    nb::list values;
    for (const Arguments::Array& array : arguments.arrays()) {
      types.append(nb::make_tuple(array.desc.dtype, to_python(array.desc.shape, array.desc.rank)));
    }
    for (PyObject* const value : given.subspan(3)) values.append(nb::handle(value));
    recipe = package->plan(reader, op, device, values, types);
    if (PyDict_GET_SIZE(recipes.ptr()) >= kMostRecipes) PyDict_Clear(recipes.ptr());
    recipes[pattern] = recipe;
  }
  return recipe.is_none() ? nb::object() : follow(*nb::inst_ptr<Recipe>(recipe), arguments.arrays(), device);
}

// dispatch(reader, op, device, *arguments). A function of nanobind's would first gather those into a tuple.
PyObject* dispatch(PyObject* /*module*/, PyObject* const* given, Py_ssize_t count) noexcept {
  if (!package || count < 3) return PyErr_Format(PyExc_TypeError, "dispatch() is for the package's own use");
  try {
    if (nb::object results = try_replay({given, static_cast<size_t>(count)}); results.is_valid()) {
      return results.release().ptr();
    }
    return PyObject_Vectorcall(package->general.ptr(), given, count, nullptr);
  } catch (const Failure& failure) {
    raise_failure(failure);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(dynamic_cast<const std::bad_alloc*>(&error) ? PyExc_MemoryError : PyExc_TypeError, error.what());
  }
  return nullptr;
}

}  // namespace

void bind_replay(nb::module_& module) {
  nb::class_<Recipe>(module, "Recipe")
      .def(nb::init<nb::handle_t<Device>, nb::handle_t<Op>, std::vector<int32_t>, const nb::list&, bool>());
  module.def("set_up_dispatch", [](nb::handle tensor_type, nb::handle device_type, const nb::dict& shared_devices,
                                   nb::handle general, nb::handle plan) {
    package = new Package{TensorClass(tensor_type), device_type.inc_ref(), shared_devices.inc_ref(), general.inc_ref(),
                          plan.inc_ref()};
  });
  static std::array<PyMethodDef, 2> functions{
      {{"dispatch", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(dispatch)), METH_FASTCALL, nullptr}}};
  if (PyModule_AddFunctions(module.ptr(), functions.data()) != 0) throw nb::python_error();
}

}  // namespace keel::python
