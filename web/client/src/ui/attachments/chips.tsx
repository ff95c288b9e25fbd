import type { MouseEvent, ReactNode } from "react";
import type { Attachment } from "../../wire.generated.js";
import { Button, IconButton } from "../buttons.js";
import { Failure } from "../failure.js";
import { describeSize } from "../files/describe-size.js";
import { reveal } from "../reveal.js";
import { ChipFace } from "./attachments.js";
import { isImage } from "./blobs.js";
import { Picture } from "./picture.js";
import type { Upload } from "./uploads.js";

interface ChipsProps {
  attached: Attachment[];
  uploads: Upload[];
  onRemove(attachment: Attachment): void;
}

/** The files of a message that is being written: those that are ready, on their way, and refused. */
export function Chips({ attached, uploads, onRemove }: ChipsProps): ReactNode {
  const underway = uploads.filter(({ failure }) => !failure);
  const remover = (name: string, remove: () => void): ReactNode => (
    <IconButton icon="close" label={`Remove ${reveal(name)}`} onClick={refocusing(remove)} />
  );
  return (
    <div className="tl-chips">
      {/* First, so that what holds the message back is never scrolled out of sight. */}
      {uploads.map(({ key, name, failure, retry, remove }) => (
        <Failure key={key} text={failure && reveal(naming(name, failure))}>
          {retry && <Button onClick={refocusing(retry)}>Try again</Button>}
          <Button aria-label={`Remove ${reveal(name)}`} onClick={refocusing(remove)}>
            Remove
          </Button>
        </Failure>
      ))}
      {attached.length + underway.length > 0 && (
        <ul aria-label="Files to send">
          {attached.map((file) => (
            <li key={file.id} className="tl-chip">
              <ChipFace name={file.name} note={describeSize(file.size)}>
                {isImage(file) && <Picture attachment={file} alt="" />}
              </ChipFace>
              {remover(file.name, () => onRemove(file))}
            </li>
          ))}
          {underway.map(({ key, name, progress, remove }) => (
            <li key={key} className="tl-chip">
              <ChipFace name={name} note={<progress aria-label={`Uploading ${reveal(name)}`} value={progress} />} />
              {remover(name, remove)}
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}

/** The server names the file in some of its reasons, and not in others. */
function naming(name: string, reason: string): string {
  const named = `${name} cannot be attached`;
  return reason.startsWith(named) ? reason : `${named}: ${reason}`;
}

/** For a button that goes away when it is pressed. */
function refocusing(action: () => void): (event: MouseEvent<HTMLButtonElement>) => void {
  return ({ currentTarget }) => {
    currentTarget.form?.querySelector("textarea")?.focus();
    action();
  };
}
