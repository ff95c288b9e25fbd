import { createContext, type ReactNode, useContext } from "react";
import { Icon } from "../icon.js";

/** Says whether the image at a URL may be fetched. Fetching one tells its host whatever the URL holds. */
export type ImagePolicy = (url: URL) => boolean;

export const ImagePolicyContext = createContext<ImagePolicy | undefined>(undefined);

const SAFE_PROTOCOLS = ["http:", "https:", "mailto:", "tel:"];
const EMBEDDED_IMAGE = /^data:image\/(png|jpeg|gif|webp|avif);base64,/;

/** Relative addresses are refused too: a model cannot know the app's routes, and could aim at its actions. */
function safeUrl(address: string): URL | undefined {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  return url && SAFE_PROTOCOLS.includes(url.protocol) ? url : undefined;
}

export function Link({ address, children }: { address: string; children: ReactNode }): ReactNode {
  const url = safeUrl(address);
  if (!url) return children;
  return (
    <a href={url.href} title={url.href} target="_blank" rel="noopener noreferrer nofollow">
      {children}
    </a>
  );
}

export function Picture({ address, alt, inLink }: { address: string; alt: string; inLink: boolean }): ReactNode {
  const mayFetch = useContext(ImagePolicyContext);
  const url = safeUrl(address);
  if (EMBEDDED_IMAGE.test(address) || (url && mayFetch?.(url))) {
    return <img src={url?.href ?? address} alt={alt} loading="lazy" referrerPolicy="no-referrer" />;
  }
  const label = (
    <span className="tl-image-link">
      <Icon name="image" />
      {alt || "Image"}
      {url?.host && ` (${url.host})`}
    </span>
  );
  return inLink ? label : <Link address={address}>{label}</Link>;
}
