"""How each command knows its own earlier results, which are all that it may replace."""

from dmt_loc_ros.core.files import ResultKind, starts_like

POSES = ResultKind("a result of `dmt-loc localize`", starts_like(rb'\{"stamp": [^,]+, "accepted": \w+, "reason": '))
REPORT = ResultKind(
    "a report of dmt-loc",
    starts_like(
        rb'\s*<!DOCTYPE html>\n<html lang="en">\n<head>\n(<meta .*\n)*'
        rb"""<meta .* content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">\n"""
        rb"<title>.*\n<style>\n  body \{ font: 15px/1.45 system-ui"
    ),
)
