//! Checks an image by decoding it, and fits it to what models accept. History is sent again with every
//! request, so one image that a provider refuses would otherwise fail them all.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::imageops::{self, FilterType};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, Rgba, RgbaImage};

const BYTE_LIMIT: usize = 50 << 20;
/// Decoding takes up to eight bytes a pixel, whatever the size of the file.
const PIXEL_LIMIT: u64 = 64_000_000;
const JPEG_QUALITY: u8 = 85;

pub struct Image {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
    pub size: (u32, u32),
    pub original_size: (u32, u32),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not a PNG, JPEG, WebP or GIF image")]
    Unknown,
    #[error("it is over the limit of {} MiB", BYTE_LIMIT >> 20)]
    TooManyBytes,
    #[error("it has {0} by {1} pixels, and the limit is 64 million")]
    TooManyPixels(u32, u32),
    #[error("it cannot be decoded: {0}")]
    Damaged(#[from] image::ImageError),
}

/// Returns the same bytes if they fit already, and otherwise a smaller PNG or JPEG.
pub fn fit(bytes: Vec<u8>, max_side: u32, max_bytes: usize) -> Result<Image, Error> {
    if bytes.len() > BYTE_LIMIT {
        return Err(Error::TooManyBytes);
    }
    let known = [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Gif];
    let format =
        image::guess_format(&bytes).ok().filter(|format| known.contains(format)).ok_or(Error::Unknown)?;
    let (image, turned) = decode(&bytes, format)?;
    let original_size = (image.width(), image.height());
    let finish = |bytes: Vec<u8>, format: ImageFormat, size| {
        Ok(Image { media_type: format.to_mime_type(), bytes, size, original_size })
    };
    let longest = image.width().max(image.height());
    // Not every provider takes a GIF, and none reads an orientation.
    if longest <= max_side && bytes.len() <= max_bytes && format != ImageFormat::Gif && !turned {
        return finish(bytes, format, original_size);
    }
    let mut side = longest.min(max_side).max(1);
    loop {
        let scaled = if side < longest { &image.resize(side, side, FilterType::Triangle) } else { &image };
        // PNG keeps the text of a screenshot sharp, and is no use for what is a photograph already.
        for target in
            [ImageFormat::Png, ImageFormat::Jpeg].into_iter().skip(usize::from(format == ImageFormat::Jpeg))
        {
            let encoded = encode(scaled, target)?;
            if encoded.len() <= max_bytes || side == 1 {
                return finish(encoded, target, (scaled.width(), scaled.height()));
            }
        }
        side = (side * 3 / 4).max(1);
    }
}

/// Also says whether the image had to be turned upright.
fn decode(bytes: &[u8], format: ImageFormat) -> Result<(DynamicImage, bool), Error> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(Limits::default());
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > PIXEL_LIMIT {
        return Err(Error::TooManyPixels(width, height));
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok((image, orientation != Orientation::NoTransforms))
}

fn encode(image: &DynamicImage, format: ImageFormat) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    if format == ImageFormat::Png {
        image.write_to(Cursor::new(&mut bytes), format)?;
    } else {
        // JPEG has no transparency, and dark text on nothing would become dark on black.
        let mut page = RgbaImage::from_pixel(image.width(), image.height(), Rgba([255; 4]));
        imageops::overlay(&mut page, &image.to_rgba8(), 0, 0);
        JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&page)?;
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(random: &mut fastrand::Rng, width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
        let image = image::RgbImage::from_fn(width, height, |_, _| image::Rgb([random.u8(..); 3]));
        let mut bytes = Cursor::new(Vec::new());
        DynamicImage::from(image).write_to(&mut bytes, format).unwrap();
        bytes.into_inner()
    }

    #[test]
    fn any_image_comes_out_within_the_limits_and_decodes() {
        let mut random = fastrand::Rng::with_seed(7);
        for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Gif].repeat(4) {
            let (width, height) = (random.u32(1..120), random.u32(1..60));
            let fitted = fit(noise(&mut random, width, height, format), 50, 1500).unwrap();
            let decoded = image::load_from_memory(&fitted.bytes).unwrap();
            assert_eq!(image::guess_format(&fitted.bytes).unwrap().to_mime_type(), fitted.media_type);
            assert_eq!(
                (fitted.size, fitted.original_size),
                ((decoded.width(), decoded.height()), (width, height))
            );
            assert!(fitted.size.0.max(fitted.size.1) <= 50 && fitted.bytes.len() <= 1500);
        }
    }

    #[test]
    fn an_image_past_a_limit_is_refused_before_it_is_decoded() {
        let mut gif = noise(&mut fastrand::Rng::with_seed(1), 2, 2, ImageFormat::Gif);
        gif[6..10].copy_from_slice(&[8001_u16, 8000].map(u16::to_le_bytes).concat());
        assert!(matches!(fit(gif, 50, 1 << 20), Err(Error::TooManyPixels(8001, 8000))));
        assert!(matches!(fit(vec![0; BYTE_LIMIT + 1], 50, 1 << 20), Err(Error::TooManyBytes)));
    }

    #[test]
    fn an_image_that_fits_is_untouched_and_a_cut_one_is_refused() {
        let png = noise(&mut fastrand::Rng::with_seed(1), 20, 20, ImageFormat::Png);
        assert_eq!(fit(png.clone(), 50, 1 << 20).unwrap().bytes, png);
        assert!(matches!(fit(png[..png.len() / 2].to_vec(), 50, 1 << 20), Err(Error::Damaged(_))));
    }
}
