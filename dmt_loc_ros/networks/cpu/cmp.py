"""The Causal Mamba Pointer, the paper's Algorithm 1: which candidates to trust."""

import numpy as np
from scipy.special import softmax

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.networks.cpu.layers import Layers, gelu, silu
from dmt_loc_ros.networks.head_weights import MAMBA_STATES, MAMBA_TAPS

SIMILARITY_TEMPERATURE = 0.02
ATTENTION_HEADS = 4


def pointer(layers: Layers, query: Array, tokens: Array, evidence: Array, depth: int) -> tuple[Array, Array]:
    """A query (C,) and its candidates (k, ...), most similar first, to anchor states and the logits of η.

    At a `depth` of no layers, each state depends on its own candidate alone and η on similarity alone.
    """
    similarity = tokens @ query
    lead = (similarity - similarity[0]) / SIMILARITY_TEMPERATURE
    evidence = np.column_stack([evidence, lead / 4]).astype(np.float32)
    states = layers.linear("embed_tokens", np.hstack([tokens, tokens - query]))
    states = states + layers.linear("embed_evidence", evidence)
    if not depth:
        return layers.norm("norm", states), lead

    context = layers.linear("embed_query", query)
    states = states[::-1]  # Worst first: the scan is causal, and the best candidate should see all the others.
    for layer in (layers.under(f"layers.{index}") for index in range(depth)):
        states = states + _mamba(layer.under("mamba"), layer.norm("norms.0", states))
        states = states + _attention(layer.under("attention"), np.vstack([context, layer.norm("norms.1", states)]))
        hidden = gelu(layer.linear("feed_forward.0", layer.norm("norms.2", states)))
        states = states + layer.linear("feed_forward.2", hidden)
    states = layers.norm("norm", states[::-1])
    return states, lead + (layers.linear("score", states) + layers.linear("shortcut", evidence))[:, 0]


def _mamba(layers: Layers, sequence: Array) -> Array:
    """Gu and Dao (2023): a short causal convolution, a selective scan and a gate."""
    inputs, gate = np.hsplit(layers.linear("in_proj", sequence), 2)
    padded, taps = np.pad(inputs, ((MAMBA_TAPS - 1, 0), (0, 0))), layers["conv1d.weight"]
    inputs = silu(layers["conv1d.bias"] + sum(padded[i : i + len(inputs)] * taps[:, 0, i] for i in range(MAMBA_TAPS)))
    steps, into, out_of = np.hsplit(layers.linear("x_proj", inputs), [-2 * MAMBA_STATES, -MAMBA_STATES])
    steps = np.logaddexp(layers.linear("dt_proj", steps), 0)[..., None]
    decays, states = np.exp(steps * -np.exp(layers["A_log"])), steps * inputs[..., None] * into[:, None]
    for index in range(1, len(states)):
        states[index] += decays[index] * states[index - 1]
    return layers.linear("out_proj", ((states @ out_of[..., None])[..., 0] + layers["D"] * inputs) * silu(gate))


def _attention(layers: Layers, sequence: Array) -> Array:
    """For each but the first, over itself and all before it."""
    projected = sequence @ layers["in_proj_weight"].T + layers["in_proj_bias"]
    queries, keys, values = projected.reshape(len(sequence), 3, ATTENTION_HEADS, -1).transpose(1, 2, 0, 3)
    scores = queries @ keys.swapaxes(1, 2) / keys.shape[2] ** 0.5
    attended = softmax(np.where(np.tri(len(sequence), dtype=bool), scores, -np.inf), axis=2) @ values
    return layers.linear("out_proj", attended.swapaxes(0, 1).reshape(sequence.shape)[1:])
