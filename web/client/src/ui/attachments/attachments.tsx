import { type ReactNode, useState } from "react";
import { fetchAttachment } from "../../extras/index.js";
import { useClient } from "../../react/index.js";
import type { Attachment } from "../../wire.generated.js";
import { IconButton } from "../buttons.js";
import { Failure } from "../failure.js";
import { describeSize } from "../files/describe-size.js";
import { save } from "../files/save.js";
import { Icon } from "../icon.js";
import { Modal, ModalBar } from "../modal.js";
import { reveal } from "../reveal.js";
import { useCommand } from "../use-command.js";
import { isImage } from "./blobs.js";
import { Picture } from "./picture.js";

/** A message's files. An image opens larger, and anything else can only be downloaded. */
export function Attachments({ attachments }: { attachments: Attachment[] }): ReactNode {
  const client = useClient();
  const [opened, setOpened] = useState<Attachment>();
  const { run, failure } = useCommand();
  const download = ({ id, name }: Attachment) => run(async () => save(name, await fetchAttachment(client, id)));
  return (
    <>
      <ul className="tl-attachments" aria-label="Attachments">
        {attachments.map((file) => (
          <li key={file.id}>
            {isImage(file) ? (
              <button
                type="button"
                className="tl-thumbnail"
                aria-label={`View ${reveal(file.name)}`}
                aria-haspopup="dialog"
                title={reveal(file.name)}
                onClick={() => setOpened(file)}
              >
                <Picture attachment={file} alt="" />
              </button>
            ) : (
              <div className="tl-chip">
                <ChipFace name={file.name} note={describeSize(file.size)} />
                <IconButton icon="download" label={`Download ${reveal(file.name)}`} onClick={() => download(file)} />
              </div>
            )}
          </li>
        ))}
      </ul>
      <Failure text={opened ? undefined : failure} />
      {opened && (
        <Modal className="tl-files tl-preview" label={reveal(opened.name)} onClose={() => setOpened(undefined)}>
          <ModalBar title={reveal(opened.name)}>
            <IconButton icon="download" label={`Download ${reveal(opened.name)}`} onClick={() => download(opened)} />
          </ModalBar>
          <Failure text={failure} />
          <Picture attachment={opened} alt={reveal(opened.name)} />
        </Modal>
      )}
    </>
  );
}

interface ChipFaceProps {
  name: string;
  note: ReactNode;
  /** In place of the icon. */
  children?: ReactNode;
}

export function ChipFace({ name, note, children }: ChipFaceProps): ReactNode {
  return (
    <>
      {children || (
        <span className="tl-picture">
          <Icon name="file" />
        </span>
      )}
      <span className="tl-chip-text">
        <span className="tl-one-line" title={reveal(name)}>
          {reveal(name)}
        </span>{" "}
        <span className="tl-hint">{note}</span>
      </span>
    </>
  );
}
