import type { RootContent } from "hast";
import bash from "highlight.js/lib/languages/bash";
import c from "highlight.js/lib/languages/c";
import cpp from "highlight.js/lib/languages/cpp";
import csharp from "highlight.js/lib/languages/csharp";
import css from "highlight.js/lib/languages/css";
import diff from "highlight.js/lib/languages/diff";
import dockerfile from "highlight.js/lib/languages/dockerfile";
import elixir from "highlight.js/lib/languages/elixir";
import go from "highlight.js/lib/languages/go";
import ini from "highlight.js/lib/languages/ini";
import java from "highlight.js/lib/languages/java";
import javascript from "highlight.js/lib/languages/javascript";
import json from "highlight.js/lib/languages/json";
import kotlin from "highlight.js/lib/languages/kotlin";
import markdown from "highlight.js/lib/languages/markdown";
import php from "highlight.js/lib/languages/php";
import python from "highlight.js/lib/languages/python";
import ruby from "highlight.js/lib/languages/ruby";
import rust from "highlight.js/lib/languages/rust";
import shell from "highlight.js/lib/languages/shell";
import sql from "highlight.js/lib/languages/sql";
import swift from "highlight.js/lib/languages/swift";
import typescript from "highlight.js/lib/languages/typescript";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";
import { createElement, type ReactNode } from "react";

const lowlight = createLowlight({
  ...{ bash, c, cpp, csharp, css, diff, dockerfile, elixir, go, ini, java, javascript, json },
  ...{ kotlin, markdown, php, python, ruby, rust, shell, sql, swift, typescript, xml, yaml },
});

/** Colours code as React elements. Code in an unknown language stays plain. */
export function highlight(language: string, code: string): ReactNode {
  if (!lowlight.registered(language)) return code;
  return lowlight.highlight(language, code, { prefix: "tl-syntax-" }).children.map(draw);
}

function draw(node: RootContent, key: number): ReactNode {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  const [className] = node.properties.className as string[];
  return createElement("span", { key, className }, node.children.map(draw));
}
