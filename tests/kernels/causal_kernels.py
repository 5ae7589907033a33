"""Causal kernels in PyTorch, in both conventions, and the faults that such kernels have had."""

import itertools

import torch
import torch.nn.functional as F


class _Backward(torch.autograd.Function):
    """The identity, with another function for its gradient."""

    @staticmethod
    def forward(context, tensor, function):
        context.function = function
        return tensor.clone()

    @staticmethod
    def backward(context, gradient):
        return context.function(gradient), None


class Causal:
    """It sums in float32 and rounds once. Arrays are (batch, channels, length)."""

    def linear(self, x, w, b, state):
        whole = torch.cat([state, x], -1).float()
        return F.conv1d(whole, w[:, None].float(), b if b is None else b.float(), groups=len(w))

    def last(self, x, state):
        return torch.cat([state, x], -1)[..., x.shape[-1] :]

    def packed(self, pieces, w, b, states):
        return torch.cat([self.linear(x, w, b, s) for x, s in zip(pieces, states, strict=True)], -1)

    def shifted(self, x, state):
        return self.last(x, state)

    def compute(self, x, w, b, state, lengths, activation):
        pieces = x.split(lengths or x.shape[-1], -1)
        if state is None:
            state = x.new_zeros(len(x) * len(pieces), len(w), w.shape[1] - 1)
        states = state.chunk(len(pieces))
        z = self.packed(pieces, w, b, states)
        final = torch.cat(list(itertools.starmap(self.last, zip(pieces, states, strict=True))))
        return (F.silu(z) if activation else z).to(x.dtype), final

    def causal_conv1d_fn(
        self,
        x,
        weight,
        bias=None,
        seq_idx=None,
        initial_states=None,
        return_final_states=False,
        activation=None,
    ):
        if seq_idx is not None or initial_states is not None or return_final_states:
            assert x.stride(1) == 1 or x.shape[1] == 1
        if seq_idx is not None:
            # Autograd would add up the gradients of the rows in the weight's own dtype.
            weight, bias = weight.float(), bias if bias is None else bias.float()
            rows = zip(x.split(1), self.lengths(seq_idx), strict=True)
            return torch.cat(
                [self.compute(r, weight, bias, None, n, activation)[0] for r, n in rows]
            )
        y, final = self.compute(x, weight, bias, initial_states, None, activation)
        return (y, final) if return_final_states else y

    def lengths(self, seq_idx):
        return [row.bincount().tolist() for row in seq_idx]

    def causal_conv1d_update(self, x, conv_state, weight, bias=None, activation=None):
        y, _ = self.compute(x, weight, bias, conv_state, None, activation)
        conv_state.copy_(self.shifted(x, conv_state))
        return y

    def fla(
        self,
        x,
        weight,
        bias=None,
        residual=None,
        initial_state=None,
        output_final_state=False,
        activation=None,
        cu_seqlens=None,
    ):
        lengths = None if cu_seqlens is None else cu_seqlens.diff().tolist()
        state = None if initial_state is None else initial_state[..., 1:]
        y, final = self.compute(x.mT, weight, bias, state, lengths, activation)
        y = y.mT if residual is None else y.mT + residual
        return y, F.pad(final, (1, 0)) if output_final_state else None

    def fla_update(self, x, cache, residual=None, weight=None, bias=None, activation=None):
        y = self.causal_conv1d_update(x.mT, cache[..., 1:], weight, bias, activation).mT
        return y if residual is None else y + residual, cache


class Leaks(Causal):
    def packed(self, pieces, w, b, states):
        return self.linear(torch.cat(pieces, -1), w, b, states[0])


class ReadsOneRow(Causal):
    def lengths(self, seq_idx):
        return super().lengths(seq_idx[:1]) * len(seq_idx)


class LeaksBackward(Leaks):
    def packed(self, pieces, w, b, states):
        wrong = super().packed(pieces, w, b, states)
        return wrong + (Causal.packed(self, pieces, w, b, states) - wrong).detach()


class ForgetsAfterShortChunk(Causal):
    def last(self, x, state):
        return super().last(x, 0 * state)

    def shifted(self, x, state):
        return Causal.last(self, x, state)


class DropsFinalCotangent(Causal):
    def last(self, x, state):
        return super().last(x, state).detach()


class ReversesStateGradient(Causal):
    def compute(self, x, w, b, state, *others):
        state = state if state is None else _Backward.apply(state, lambda ds: ds.flip(-1))
        return super().compute(x, w, b, state, *others)


class ShiftsTheWrongWay(Causal):
    def shifted(self, x, state):
        return torch.cat([x, state[..., :-1]], -1)


class IgnoresCotangentStrides(Causal):
    def compute(self, *arguments):
        def as_if_dense(dy):
            dense = dy.new_empty(dy.mT.shape).mT
            fits = dy.untyped_storage().nbytes() // dy.itemsize >= dy.storage_offset() + dy.numel()
            return dy.as_strided(dy.shape, dense.stride()) if fits else dy

        y, final = super().compute(*arguments)
        return _Backward.apply(y, as_if_dense), final


# Each with the words that must name it.
FAULTS = {
    Leaks: "output: the forward pass leaks across the boundaries",
    LeaksBackward: "grad_input: the backward pass leaks across the boundaries",
    ForgetsAfterShortChunk: "final_state: the state is wrong after a call that is shorter",
    DropsFinalCotangent: "grad_input: the final state's cotangent is dropped",
    ReversesStateGradient: "grad_state: the state's gradient is reversed",
    ShiftsTheWrongWay: "streaming: the state is wrong after a step: it is shifted the wrong way",
}
