"""Operators in PyTorch and JAX. These cases run on the fake GPU and on a real one."""

import copy
import dataclasses
import importlib.util
import io
import pickle
import unittest

import jax
import kbuild
import numpy as np
import torch
from harness import PROJECT, SOURCES
from torch.nn import functional
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

LAYERS = PROJECT / "examples/python/layers.cu"
OPERATORS = SOURCES / "operators.cu"
CONTRACTS = {
    "shift": "(B, C, x[B, C], bias[C], y[B, C]) output(y) readonly(x, bias) grid(1) block(1)",
    "shift_back": "(B, C, grad_y[B, C], grad_x[B, C], grad_bias[B, C]) output(grad_x, grad_bias) readonly(grad_y) grid(1) block(1)",
}


@dataclasses.dataclass
class Job:
    x: object
    sign: str
    gains: tuple


class Cases(unittest.TestCase):
    device = None
    backend = None  # of torch.compile

    @classmethod
    def setUpClass(cls):
        package = kbuild.build(LAYERS, OPERATORS, contracts=CONTRACTS)
        layers, cls.kernels = package.layers, package.operators
        cls.layers = layers
        cls.norm = kbuild.operator(layers.norm, backward=layers.norm_back)
        cls.silu = kbuild.operator(layers.silu, backward=layers.silu_back)
        cls.square = kbuild.operator(cls.kernels.square, backward=cls.kernels.square_back)
        cls.shift = kbuild.operator(cls.kernels.shift["double"], cls.kernels.shift_back["double"])
        cls.weigh = kbuild.operator(cls.kernels.weigh)

    def refusal(self, code, call, *args, **kwargs):
        with self.assertRaises(kbuild.Error) as caught:
            call(*args, **kwargs)
        self.assertEqual(caught.exception.code, code, caught.exception)
        return str(caught.exception)


def plain_norm(x, w, eps):
    return functional.rms_norm(x, w.shape, w, eps)


class TorchCases(Cases):
    def setUp(self):
        torch.manual_seed(0)
        torch.compiler.reset()

    def random(self, *shape, dtype=torch.float64, grad=False):
        return torch.randn(shape, dtype=dtype, device=self.device, requires_grad=grad)

    def compiled(self, function, **options):
        return torch.compile(function, fullgraph=True, backend=self.backend, **options)

    def test_outputs_have_the_contracts_shapes_also_when_a_call_repeats(self):
        for shape in ((5,), (2, 3, 5), (2, 3, 5), (4, 5), (0, 5)):
            for dtype in (torch.float32, torch.float64):
                x, w = self.random(*shape, dtype=dtype), self.random(5, dtype=dtype)
                assert_close(self.norm(x, w, 0.5), plain_norm(x, w, 0.5))
                assert_close(self.norm(x, eps=0.25, w=w, d=5), plain_norm(x, w, 0.25))
        for _ in range(2):
            x = self.random(2, 3)
            assert_close(self.square(x), (x * x, (x * x).sum()[None]))

    def test_a_wrong_call_is_refused_by_name(self):
        x, w = self.random(2, 5), self.random(5)
        self.norm(x, w, 0.5)
        for code, message, call in (
            ("shape", "(w): its shape is (6)", lambda: self.norm(x, self.random(6), 0.5)),
            ("shape", "d: it is 4", lambda: self.norm(x, w, 0.5, d=4)),
            ("shape", "x: its shape is (5,)", lambda: self.shift(w, w)),
            ("element_type", "no variant takes", lambda: self.norm(x, w.float(), 0.5)),
            ("argument_count", "eps is missing", lambda: self.norm(x, w)),
            ("unknown_name", "no parameter 'y'", lambda: self.norm(x, w, 0.5, y=x)),
            ("argument_type", "no ndarray", lambda: self.norm(x, np.ones(5), 0.5)),
        ):
            self.assertIn(message, self.refusal(code, call))

    def test_an_input_is_copied_only_where_its_layout_needs_it(self):
        w = self.random(4)
        for _ in range(2):
            x = self.random(4, 3).T
            assert_close(self.norm(x, w, 0.5), plain_norm(x, w, 0.5))
            assert_close(self.silu(x), functional.silu(x), check_stride=True)
            assert_close(self.silu(x[::2, ::2]), functional.silu(x[::2, ::2]))
        move = kbuild.operator(self.kernels.move)
        halves = self.random(33, dtype=torch.float16)
        for start in (0, 1, 0, 1):
            rows = halves[start : start + 32].view(2, 16)
            assert_close(move(rows), rows)
        places = kbuild.operator(self.kernels.places)
        in_memory = torch.arange(24.0, device=self.device).view(1, 3, 4, 2).permute(0, 3, 1, 2)
        for first, x in enumerate((in_memory, in_memory, in_memory.contiguous())):
            assert_close(places(x, first), 2 * in_memory + first, check_stride=True)

    def test_gradients_pass_gradcheck_and_opcheck(self):
        x, w = self.random(2, 3, 4, grad=True), self.random(4, grad=True)
        torch.autograd.gradcheck(lambda x, w: self.norm(x, w, 0.5), (x, w), nondet_tol=1e-9)
        torch.autograd.gradcheck(self.silu, self.random(3, 2, grad=True).T)
        torch.autograd.gradcheck(self.shift, (self.random(3, 4, grad=True), w))
        torch.library.opcheck(self.norm.torch_op, (x, w, 0.5))
        torch.library.opcheck(self.silu.torch_op, (self.random(3, 2).T.requires_grad_(),))
        add_to = kbuild.register_torch_op(self.kernels.add_to, mutates=["y"])
        torch.library.opcheck(add_to.torch_op, (3, *self.random(2, 3, dtype=torch.float32)))

    def test_a_gradient_that_is_not_defined_is_an_error(self):
        x = self.random(3, grad=True)
        (first,) = torch.autograd.grad(self.square(x)[0].sum(), x, create_graph=True)
        assert_close(first, 2 * x)
        self.assertIn("no gradient", self.refusal("unsupported", first.sum().backward))
        self.assertIn("takes no grad_sum", self.refusal("unsupported", self.square(x)[1].backward))
        weighed = self.weigh({"x": x, "sign": 1, "gains": (1, 2)})
        self.assertIn("no gradient", self.refusal("unsupported", weighed.sum().backward))
        self.refusal("unsupported", torch.func.jvp, self.silu, (x,), (x,))
        saved = x.exp()
        y = self.silu(saved)
        saved.detach().zero_()
        self.assertRaisesRegex(RuntimeError, "modified by an inplace", y.sum().backward)

    def test_a_backward_may_be_a_function_or_have_its_own(self):
        def of_square(grad_y, grad_sum, x):
            return 2 * x * (grad_y + grad_sum)

        x = self.random(3, grad=True)
        torch.autograd.gradgradcheck(kbuild.operator(self.kernels.square, of_square), x)
        back = kbuild.operator(
            self.kernels.square_back,
            lambda grad_grad_x, grad_y, x: (2 * x * grad_grad_x, 2 * grad_y * grad_grad_x),
        )
        square = kbuild.operator(self.kernels.square, back)
        torch.autograd.gradgradcheck(lambda x: square(x)[0], x)

    def test_a_backward_that_cannot_be_bound_is_refused(self):
        kernels = self.kernels
        for message, forward, backward in (
            ("takes scale", kernels.square, lambda grad_y, scale: None),
            ("must take grad_y or grad_sum", kernels.square, lambda x: None),
            ("may write to x, y", kernels.add_to, kernels.square_back),
        ):
            with self.assertRaisesRegex(kbuild.Error, message):
                kbuild.operator(forward, backward)

    def test_one_compiled_graph_serves_every_size(self):
        function = self.compiled(lambda x, w: self.silu(self.norm(x, w, 0.5)).sum(), dynamic=True)
        for shape, stance in (((2, 3, 4), "default"), ((5, 6, 7), "fail_on_recompile")):
            x, w = self.random(*shape, grad=True), self.random(shape[-1], grad=True)
            with torch.compiler.set_stance(stance):
                ours = torch.autograd.grad(function(x, w), (x, w))
            theirs = torch.autograd.grad(functional.silu(plain_norm(x, w, 0.5)).sum(), (x, w))
            assert_close(ours, theirs)

    def test_an_exported_program_takes_other_sizes(self):
        class Model(torch.nn.Module):
            def forward(model, x, w):
                return self.norm(x, w, 0.5)

        w, x = self.random(4), self.random(7, 4)
        for strict in (False, True):
            sizes = ({0: torch.export.Dim("rows")}, None)
            program = torch.export.export(
                Model(), (self.random(3, 4), w), dynamic_shapes=sizes, strict=strict
            )
            assert_close(program.module()(x, w), plain_norm(x, w, 0.5))

    def test_modes_and_traces_see_a_call_that_has_a_shortcut(self):
        x, seen = self.random(3), []

        def note(mode, operator, types, args=(), kwargs=None):
            seen.append(operator)
            return operator(*args, **(kwargs or {}))

        for base, method in (
            (TorchDispatchMode, "__torch_dispatch__"),
            (torch.overrides.TorchFunctionMode, "__torch_function__"),
        ):
            self.silu(x), self.silu(x), seen.clear()
            with type("Mode", (base,), {method: note})():
                self.silu(x)
            self.assertIn(self.silu.torch_op, seen)
        other = self.random(3)
        assert_close(torch.jit.trace(lambda x: self.silu(x), x)(other), functional.silu(other))
        assert_close(torch.vmap(self.silu)(rows := self.random(2, 3)), functional.silu(rows))

    def test_autocast_widens_to_what_the_kernel_takes(self):
        x = self.random(2, 4, dtype=torch.bfloat16, grad=True)
        w = self.random(4, dtype=torch.float32, grad=True)
        self.refusal("element_type", self.norm, x, w, 0.5)
        for call in (self.norm, self.compiled(lambda *args: self.norm(*args))):
            with torch.autocast(self.device, torch.bfloat16):
                y = call(x, w, 0.5)
            expected = plain_norm(x.float(), w, 0.5)
            assert_close(y, expected)
            assert_close(*(torch.autograd.grad(one.sum(), (x, w)) for one in (y, expected)))

    def test_structs_and_accessors_work_eagerly_and_compiled(self):
        x = self.random(4)
        expected = -x * x.new_tensor([2, 0.5, 2, 0.5])
        writes = kbuild.register_torch_op(self.kernels.weigh)

        def into_zeros(x):
            y = torch.zeros_like(x)
            writes({"x": x, "y": y, "sign": "minus", "gains": [2, 0.5]})
            return y

        for call in (into_zeros, lambda x: self.weigh(Job(x, "minus", (2, 0.5)))):
            assert_close(call(x), expected)
            assert_close(self.compiled(call)(x), expected)
        transpose, matrix = kbuild.operator(self.kernels.transpose), self.random(2, 3).float()
        for call in (transpose, transpose, self.compiled(lambda x: transpose(x), dynamic=True)):
            assert_close(call(matrix), matrix.T)
        self.kernels.transpose(matrix.T, twice := torch.empty_like(matrix))
        assert_close(twice, matrix)

    def test_a_dimension_may_be_known_to_the_grid_alone(self):
        row_sums = kbuild.operator(self.kernels.row_sums)
        for call in (row_sums, row_sums, self.compiled(lambda x: row_sums(x), dynamic=True)):
            x = self.random(2, 3, 4).float()
            assert_close(call(x), x.sum(-1))

    def test_a_family_is_told_by_its_axis(self):
        thin, x = kbuild.operator(self.kernels.thin), self.random(7).float()
        self.assertIn("which Step", self.refusal("ambiguous_variant", thin, x))
        self.assertIn("it has 2, 3", self.refusal("no_variant", thin, x, Step=4))
        for step in (2, 3, 2):
            assert_close(thin(x, Step=step), x[::step])
        assert_close(self.silu(x, T=torch.float32), functional.silu(x))
        into = kbuild.register_torch_op(self.kernels.thin)
        self.compiled(lambda x, y: into(x, y, Step=3))(x, y := x.new_empty(3))
        assert_close(y, x[::3])

    def test_mutates_spares_the_inputs_that_lack_const(self):
        for make in (kbuild.register_torch_op, kbuild.operator):
            for mutates, bumps in ((None, True), (["y"], False)):
                add_to, (x, y) = (
                    make(self.kernels.add_to, mutates=mutates),
                    (self.random(3).float() for _ in "xy"),
                )
                expected = y + 2 * x
                self.assertIsNone(add_to(x=x, y=y))
                add_to(x=x, y=y)
                assert_close(y, expected)
                self.assertEqual((x._version > 0, y._version > 0), (bumps, True))
            self.refusal("unknown_name", make, self.kernels.add_to, mutates=["z"])
        gapped = torch.zeros(6, device=self.device)
        add_to(x, gapped[::2])
        assert_close(gapped[::2], x)

    def test_a_list_of_tensors_is_a_table_of_pointers(self):
        tensors, y = [self.random(n).float() for n in (1, 5, 2)], self.random(3).float()
        self.kernels.gather(tensors, y=y)
        assert_close(y, torch.stack([one[0] for one in tensors]))

    def test_a_model_is_copied_and_saved_with_its_operators(self):
        model = torch.nn.Module()
        model.norm, model.w = self.norm, torch.nn.Parameter(self.random(4))
        model.add_to = kbuild.register_torch_op(self.kernels.add_to)
        torch.save(model, file := io.BytesIO())
        x = self.random(2, 4)
        for other in (
            copy.deepcopy(model),
            torch.load(io.BytesIO(file.getvalue()), weights_only=False),
        ):
            other.norm(x, other.w, 0.5).sum().backward()
            assert_close(other.w.grad, plain_norm(x, torch.ones_like(x[0]), 0.5).sum(0))
            other.add_to(1, *(pair := torch.ones(2, 1, device=self.device)))
            self.assertEqual(pair.tolist(), [[1], [2]])
        self.assertIn("norm(x, w, eps) -> y", repr(pickle.loads(pickle.dumps(self.norm))))

    def test_the_example_trains_as_plain_pytorch_does(self):
        spec = importlib.util.spec_from_file_location("train", LAYERS.with_name("train.py"))
        spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
        example.compare(self.device, 5 if self.device == "cpu" else 50, self.backend)


class JaxCases(Cases):
    def setUp(self):
        self.numbers = np.random.default_rng(0)
        jax.config.update("jax_enable_x64", True)

    def random(self, *shape, dtype=np.float64):
        return jax.numpy.asarray(self.numbers.normal(size=shape), dtype)

    def assert_close(self, ours, theirs):
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-5, strict=True), ours, theirs)

    def test_values_and_gradients_match_under_jit_and_vmap(self):
        def ours(x, w):
            return self.silu(self.norm(x, w, eps=0.5)).sum()

        def theirs(x, w):
            return jax.nn.silu(x * w / jax.numpy.sqrt((x * x).mean(-1, keepdims=True) + 0.5)).sum()

        x, w = self.random(2, 3, 4), self.random(4)
        for transform in (
            lambda f: f,
            lambda f: jax.jit(jax.value_and_grad(f, (0, 1))),
            lambda f: jax.grad(jax.jit(f), 1),
            lambda f: jax.vmap(jax.grad(f, (0, 1)), (1, None)),
        ):
            self.assert_close(transform(ours)(x, w), transform(theirs)(x, w))
        total = jax.grad(lambda w: self.shift(x[0], w).sum())(w)
        self.assert_close(total, jax.numpy.full(4, 3, np.float64))

    def test_structs_accessors_and_layouts_reach_the_kernel(self):
        x = self.random(4)
        weighed = jax.jit(lambda x: self.weigh({"x": x, "sign": "minus", "gains": [2, 0.5]}))(x)
        self.assert_close(weighed, -x * np.array([2, 0.5, 2, 0.5]))
        matrix = self.random(2, 3, dtype=np.float32)
        self.assert_close(kbuild.operator(self.kernels.transpose)(matrix), matrix.T)
        self.assert_close(kbuild.operator(self.kernels.row_sums)(matrix), matrix.sum(1))
        in_memory = jax.numpy.arange(24, dtype=np.float32).reshape(1, 3, 4, 2).transpose(0, 3, 1, 2)
        self.assert_close(kbuild.operator(self.kernels.places)(in_memory, 1), 2 * in_memory + 1)
        self.assert_close(kbuild.operator(self.kernels.thin)(matrix, Step=3), matrix.ravel()[::3])

    def test_what_jax_cannot_do_says_why(self):
        x, w = self.random(2, 4), self.random(4)
        first = jax.grad(lambda x: self.square(x)[0].sum())
        for code, message, call in (
            ("shape", "(w): its shape is (3)", lambda: self.norm(x, w[:3], 0.5)),
            ("argument_type", "static argument", lambda: jax.jit(self.norm)(x, w, 0.5)),
            ("const_buffer", "never change", lambda: kbuild.operator(self.kernels.add_to)(w, w)),
            ("unsupported", "no gradient", lambda: jax.grad(lambda x: first(x).sum())(w)),
            ("unsupported", "no grad_sum", lambda: jax.grad(lambda x: self.square(x)[1][0])(w)),
        ):
            self.assertIn(message, self.refusal(code, call))
