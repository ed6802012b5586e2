"""Torch-MLIR's own importer, and IREE's compiler and runtime for the CPU."""

import functools
import re
import warnings

import iree.compiler
import iree.runtime
import onnx
from iree.compiler import ir
from iree.compiler.extras import onnx_importer


@functools.cache
def _context():
    context = ir.Context()
    context.enable_multithreading(False)
    return context


def reference_import(model, *, expand_functions=False):
    """What iree-import-onnx does, without a new process."""
    onnx.checker.check_model(model)
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    config = onnx_importer.Config()
    if expand_functions:
        config.function_expansion_allowlists_by_domain = None
    info = onnx_importer.ModelInfo(model, config=config)
    module = info.create_module(context=_context()).operation
    with warnings.catch_warnings(action="ignore"):
        onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    module.verify()
    return module.get_asm(assume_verified=True)


def normalised(text):
    """MLIR's own print of the text, with data for resource keys and bodies for function names."""
    printed = ir.Module.parse(text, _context()).operation.get_asm()
    code, _, trailer = printed.partition("{-#")
    blobs = dict(re.findall(r'^ +(\S+): "(0x[0-9A-F]*)"', trailer, re.MULTILINE))
    code = re.sub(r"dense_resource<([^>]*)>", lambda key: f"resource<{blobs[key[1]]}>", code)
    name = r'@("[^"]*"|[\w.$]+)'
    private = re.compile(rf"^  func\.func private {name}(.*?^  \}}\n)", re.MULTILINE | re.DOTALL)
    bodies = dict(private.findall(code))

    def with_bodies(part):
        return re.sub(f"call {name}", lambda call: f"call {{{with_bodies(bodies[call[1]])}}}", part)

    return with_bodies(private.sub("", code)).strip()


def compiled(path, parameters=None):
    """Returns a function from a list of arrays to a list of arrays."""
    flags = ["--iree-input-demote-f64-to-f32=false", "--iree-llvmcpu-target-cpu=host"]
    binary = iree.compiler.compile_file(str(path), target_backends=["llvm-cpu"], extra_args=flags)
    config = iree.runtime.Config("local-sync")
    modules = [iree.runtime.create_hal_module(config.vm_instance, config.device)]
    if parameters:
        index = iree.runtime.ParameterIndex()
        index.load(str(parameters))
        provider = index.create_provider(scope="model")
        modules.append(iree.runtime.create_io_parameters_module(config.vm_instance, provider))
    modules.append(iree.runtime.VmModule.copy_buffer(config.vm_instance, binary))
    name = next(name for name in modules[-1].function_names if not re.search(r"^__|\$", name))
    function = iree.runtime.load_vm_modules(*modules, config=config)[-1][name]

    def run(inputs):
        results = function(*inputs)
        return [x.to_host().copy() for x in (results if isinstance(results, tuple) else [results])]

    return run
