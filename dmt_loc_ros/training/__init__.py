"""Training of MxIT, CMP and SSG on a map's own keyframes."""
