import { memo, type ReactNode, useState } from "react";
import type { ConversationState } from "../../types.js";
import type { FileEntry } from "../../wire.generated.js";
import { Button, IconButton } from "../buttons.js";
import { Failure } from "../failure.js";
import { Icon } from "../icon.js";
import { Modal, ModalBar } from "../modal.js";
import { reveal } from "../reveal.js";
import { useCommand } from "../use-command.js";
import { describeSize } from "./describe-size.js";
import { FileText } from "./file-text.js";
import { save } from "./save.js";
import { type ReadFile, useFiles } from "./use-files.js";

/** A button that opens the conversation's files, to read and download. It is absent while there are none. */
export function Files({ conversation }: { conversation: ConversationState }): ReactNode {
  const { files, read } = useFiles(conversation);
  return files.length > 0 && <Opener files={files} read={read} />;
}

interface FilesProps {
  files: FileEntry[];
  read: ReadFile;
}

const Opener = memo(function Opener(props: FilesProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const { length } = props.files;
  return (
    <>
      <Button data-files aria-haspopup="dialog" onClick={() => setOpen(true)}>
        <Icon name="file" />
        {length} {length === 1 ? "file" : "files"}
      </Button>
      {isOpen && (
        <Modal className="tl-files" label="Files" onClose={() => setOpen(false)}>
          <Browser {...props} />
        </Modal>
      )}
    </>
  );
});

/** One path can be both among a conversation's own files and among the shared ones. */
const keyOf = ({ path, shared }: FileEntry): string => `${shared}:${path}`;

function Browser({ files, read }: FilesProps): ReactNode {
  const [chosen, setChosen] = useState<string>();
  const { run, failure } = useCommand();
  const shown = files.find((file) => keyOf(file) === chosen) ?? (files[0] as FileEntry);
  return (
    <>
      <ModalBar title="Files" />
      <div className="tl-files-body">
        <ul className="tl-file-list">
          {files.map((file) => (
            <li key={keyOf(file)}>
              <button
                type="button"
                className="tl-row-name"
                aria-current={file === shown}
                onClick={() => setChosen(keyOf(file))}
              >
                <Icon name="file" />
                <span className="tl-one-line">{reveal(file.path)}</span>{" "}
                <span className="tl-call-status">
                  {file.shared && "Shared, "}
                  {describeSize(file.size)}
                </span>
              </button>
              <IconButton
                icon="download"
                label={`Download ${reveal(file.path)}`}
                onClick={() => run(async () => save(file.path, await read(file)))}
              />
            </li>
          ))}
        </ul>
        <Failure text={failure} />
        <FileText key={keyOf(shown)} file={shown} read={read} />
      </div>
    </>
  );
}
