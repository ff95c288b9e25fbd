import { type ComponentPropsWithRef, forwardRef, type ReactNode } from "react";
import { type ToolRenderers, ToolRenderersContext } from "./calls/renderers.js";
import { type ImagePolicy, ImagePolicyContext } from "./markdown/links.js";

export type Theme = "light" | "dark" | "system";

export interface Appearance {
  /** The default is `system`. */
  theme?: Theme;
  /** Components that draw calls, by the tool's name. */
  renderers?: ToolRenderers;
  /** Which remote images in replies are shown. By default none is: each is a link. */
  allowImage?: ImagePolicy;
}

export type ChatRootProps = Appearance & ComponentPropsWithRef<"div">;

/** The scope of the styles. `<Chat>` has its own, and parts that are used without it need one around them. */
export const ChatRoot = forwardRef<HTMLDivElement, ChatRootProps>(function ChatRoot(
  { theme = "system", renderers, allowImage, className = "", ...native },
  ref,
): ReactNode {
  return (
    <ToolRenderersContext.Provider value={renderers}>
      <ImagePolicyContext.Provider value={allowImage}>
        <div ref={ref} className={`tl-root ${className}`} data-theme={theme} {...native} />
      </ImagePolicyContext.Provider>
    </ToolRenderersContext.Provider>
  );
});
