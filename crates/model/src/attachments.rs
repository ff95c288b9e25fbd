//! Which files a model takes, and how many and how large.

use std::str::FromStr;

use bytesize::ByteSize;
use throughline_core::{Attachment, MediaType};

use crate::{ModelSettings, Provider, SettingsError};

/// What one message's files must leave of a request, for the prompt, the tools and the history.
const CONVERSATION_BYTES: u64 = 1_000_000;

/// A kind of file that a model may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// PNG, JPEG, WebP and GIF, as far as the provider reads them.
    Image,
    /// PDF documents.
    Pdf,
    /// Text files, which become part of the message.
    Text,
}

impl FileKind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Image, Self::Pdf, Self::Text];

    fn of(media_type: MediaType) -> Self {
        match media_type {
            MediaType::Pdf => Self::Pdf,
            MediaType::Text => Self::Text,
            MediaType::Png | MediaType::Jpeg | MediaType::Gif | MediaType::Webp => Self::Image,
        }
    }

    /// Refuses a file that is none of the `taken` kinds.
    pub(crate) fn check(taken: &[Self], file: &Attachment) -> Result<(), String> {
        let name = match Self::of(file.media_type) {
            kind if taken.contains(&kind) => return Ok(()),
            Self::Image => "images",
            Self::Pdf => "PDFs",
            Self::Text => "text files",
        };
        Err(format!("This model does not take {name}."))
    }
}

impl FromStr for FileKind {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        match text {
            "image" => Ok(Self::Image),
            "pdf" => Ok(Self::Pdf),
            "text" => Ok(Self::Text),
            _ => Err(SettingsError::new(
                "attachments",
                format!("`{text}` is not a kind of file: use image, pdf or text"),
            )),
        }
    }
}

/// What a provider documents. Where its pages disagree, this has the lower figure.
pub(crate) struct FileLimits<'a> {
    kinds: &'a [FileKind],
    takes_gif: bool,
    /// One image's size before base64.
    image_bytes: u64,
    /// One image's longer side, in pixels.
    image_side: usize,
    /// The text files of one message.
    text_bytes: u64,
    /// The images in a request.
    pub(crate) images: usize,
    /// With an image whose longer side is over `large_side`, a request may hold only `images_if_large`.
    pub(crate) large_side: usize,
    pub(crate) images_if_large: usize,
    /// The whole body.
    pub(crate) request_bytes: u64,
}

impl<'a> FileLimits<'a> {
    pub(crate) fn of(settings: &'a ModelSettings) -> Self {
        let openai = Self {
            kinds: &settings.attachments,
            takes_gif: true,
            image_bytes: u64::MAX,
            image_side: usize::MAX,
            text_bytes: settings.attached_text_bytes as u64,
            images: 500,
            large_side: usize::MAX,
            images_if_large: usize::MAX,
            request_bytes: 50_000_000,
        };
        match settings.provider {
            Provider::OpenAiCompatible | Provider::OpenAi => openai,
            Provider::Anthropic => Self {
                // The limit is 10 MiB of base64.
                image_bytes: (10 << 20) / 4 * 3,
                image_side: 8000,
                images: 100,
                large_side: 2000,
                images_if_large: 20,
                request_bytes: 32_000_000,
                ..openai
            },
            Provider::Gemini => Self { takes_gif: false, images: 3000, request_bytes: 20_000_000, ..openai },
        }
    }

    pub(crate) fn check_one(&self, file: &Attachment, data: Option<&[u8]>) -> Result<(), String> {
        FileKind::check(self.kinds, file)?;
        if file.media_type == MediaType::Gif && !self.takes_gif {
            return Err("This model does not take GIF images. Use PNG, JPEG or WebP.".into());
        }
        let most = match FileKind::of(file.media_type) {
            FileKind::Image => self.image_bytes.min(self.message_bytes() / 4 * 3),
            FileKind::Pdf => self.message_bytes() / 4 * 3,
            FileKind::Text => self.text_bytes.min(self.message_bytes()),
        };
        if file.size > most {
            return Err(format!("This model takes a file of this type only up to {}.", rounded_down(most)));
        }
        match data.filter(|_| file.media_type.is_image()).map(longer_side) {
            Some(None) => Err("The image is damaged: its dimensions cannot be read.".into()),
            Some(Some(side)) if side > self.image_side => {
                Err(format!("This model takes images of up to {} pixels a side, and this has {side}.", self.image_side))
            }
            _ => Ok(()),
        }
    }

    /// Without the bytes, any image may be a large one.
    pub(crate) fn check_together(&self, files: &[Attachment]) -> Result<(), String> {
        files.iter().try_for_each(|file| self.check_one(file, None))?;
        let most_images = self.images.min(self.images_if_large);
        if files.iter().filter(|file| file.media_type.is_image()).count() > most_images {
            return Err(format!("This model takes up to {most_images} images in one message."));
        }
        let text = files.iter().filter(|file| file.media_type == MediaType::Text);
        if text.map(|file| file.size).sum::<u64>() > self.text_bytes {
            return Err(format!(
                "This model takes up to {} of text files in one message.",
                rounded_down(self.text_bytes)
            ));
        }
        let sent = |file: &Attachment| match file.media_type {
            MediaType::Text => file.size,
            _ => base64_len(file.size),
        };
        if files.iter().map(sent).sum::<u64>() > self.message_bytes() {
            let most = rounded_down(self.message_bytes() / 4 * 3);
            return Err(format!("This model takes about {most} of files in one message."));
        }
        Ok(())
    }

    fn message_bytes(&self) -> u64 {
        self.request_bytes - CONVERSATION_BYTES
    }
}

pub(crate) fn longer_side(image: &[u8]) -> Option<usize> {
    let size = imagesize::blob_size(image).ok().filter(|size| size.width > 0 && size.height > 0)?;
    Some(size.width.max(size.height))
}

pub(crate) fn base64_len(bytes: u64) -> u64 {
    bytes.div_ceil(3) * 4
}

/// A limit as a person reads it. A file of the size shown is within it.
fn rounded_down(bytes: u64) -> impl std::fmt::Display {
    let step = if bytes < 1_000_000 { 100 } else { 100_000 };
    ByteSize(bytes - bytes % step).display().si()
}
