import { type ReactNode, useEffect, useState } from "react";
import type { FileEntry } from "../../wire.generated.js";
import { Failure } from "../failure.js";
import { CodeBlock } from "../markdown/code-block.js";
import { reveal } from "../reveal.js";
import type { ReadFile } from "./use-files.js";

/** A file can have many megabytes, which would take seconds to lay out. */
const LONGEST_SHOWN = 50_000;

/** A file's content, as text whatever its kind. It follows changes to the file. */
export function FileText({ file, read }: { file: FileEntry; read: ReadFile }): ReactNode {
  const { path, shared, size, updatedAt } = file;
  const [{ content, failure }, setOutcome] = useState<{ content?: string; failure?: string }>({});
  useEffect(() => {
    let isCurrent = true;
    read({ path, shared, size, updatedAt }).then(
      (content) => isCurrent && setOutcome({ content }),
      (error: Error) => isCurrent && setOutcome({ failure: error.message }),
    );
    return () => {
      isCurrent = false;
    };
  }, [read, path, shared, size, updatedAt]);

  if (failure) return <Failure text={failure} />;
  if (content === undefined) return <div className="tl-skeleton" role="img" aria-label="Loading" />;
  const isCut = content.length > LONGEST_SHOWN;
  return (
    <>
      <CodeBlock
        compact
        label={isCut ? `Start of ${reveal(path)}` : reveal(path)}
        language={/\.(\w+)$/.exec(path)?.[1]}
        code={content.slice(0, LONGEST_SHOWN)}
      />
      {isCut && <p className="tl-hint">Download the file to read the rest.</p>}
    </>
  );
}
