"""The DMT-Loc network: backbones, MxIT, CMP and SSG."""
