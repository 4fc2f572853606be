"""The Causal Mamba Pointer, the paper's Algorithm 1: which candidates to trust."""

import torch
from mambapy.mamba import MambaBlock, MambaConfig
from torch import Tensor, nn

from dmt_loc_ros.networks.cpu.cmp import ATTENTION_HEADS, SIMILARITY_TEMPERATURE
from dmt_loc_ros.networks.head_weights import EVIDENCE_SIZE, MAMBA_STATES, MAMBA_TAPS

DROPOUT = 0.1
TOKEN_DROPOUT = 0.5
"""Tokens name the place, so one pass lets the pointer memorise them. The evidence carries over to new views."""


class PointerLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.mamba = MambaBlock(MambaConfig(width, n_layers=1, d_state=MAMBA_STATES, d_conv=MAMBA_TAPS, pscan=False))
        self.attention = nn.MultiheadAttention(width, ATTENTION_HEADS, batch_first=True)
        self.feed_forward = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, candidates: Tensor, query: Tensor, hidden_from: Tensor) -> Tensor:
        candidates = candidates + self.dropout(self.mamba(self.norms[0](candidates)))
        normed = self.norms[1](candidates)
        context = torch.cat([query, normed], dim=1)
        attended, _ = self.attention(normed, context, context, attn_mask=hidden_from, need_weights=False)
        candidates = candidates + self.dropout(attended)
        return candidates + self.dropout(self.feed_forward(self.norms[2](candidates)))


class CausalMambaPointer(nn.Module):
    """Starts with confidences that follow the tokens' similarity."""

    def __init__(self, channels: int, width: int, layers: int) -> None:
        super().__init__()
        self.embed_query = nn.Linear(channels, width)
        self.embed_tokens = nn.Linear(2 * channels, width)
        self.embed_evidence = nn.Linear(EVIDENCE_SIZE + 1, width)
        self.token_dropout = nn.Dropout1d(TOKEN_DROPOUT)
        self.layers = nn.ModuleList(PointerLayer(width) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.score = nn.Linear(width, 1, bias=False)
        self.shortcut = nn.Linear(EVIDENCE_SIZE + 1, 1, bias=False)
        nn.init.zeros_(self.score.weight)
        nn.init.zeros_(self.shortcut.weight)

    def forward(self, query: Tensor, tokens: Tensor, evidence: Tensor, *, mix: bool = True) -> tuple[Tensor, Tensor]:
        """A query (B, 1, C) and its candidates (B, k, ...), most similar first, to anchor states and the logits of η.

        Without `mix`, each state depends on its own candidate alone and η on similarity alone.
        """
        similarity = (tokens * query).sum(dim=-1, keepdim=True)
        lead = (similarity - similarity[:, :1]) / SIMILARITY_TEMPERATURE
        evidence = torch.cat([evidence, lead / 4], dim=-1)
        states = self.token_dropout(self.embed_tokens(torch.cat([tokens, tokens - query], dim=-1)))
        states = states + self.embed_evidence(evidence)
        if not mix:
            return self.norm(states), lead[..., 0]

        count = tokens.shape[1]
        hidden_from = torch.full((count, count + 1), -torch.inf, device=tokens.device).triu(diagonal=2)
        context = self.token_dropout(self.embed_query(query))
        states = states.flip(1)  # Worst first: the scan is causal, and the best candidate should see all the others.
        for layer in self.layers:
            states = layer(states, context, hidden_from)
        states = self.norm(states.flip(1))
        return states, (lead + self.score(states) + self.shortcut(evidence))[..., 0]
