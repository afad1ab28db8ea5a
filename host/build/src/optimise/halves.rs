//! The `half` crate converts in software, as it does on any processor that it does not know. This gives its
//! conversions the card's instructions. The results are the same, but for the bits of a NaN.

use super::ir;

/// The end of each function's mangled name, and its new body, which takes `%from`.
const BODIES: [(&str, &str); 5] = [
    (
        "4half8binary164arch19f16_to_f32_fallback",
        "%h = bitcast i16 %from to half; %to = fpext half %h to float; ret float %to",
    ),
    (
        "4half8binary164arch19f16_to_f64_fallback",
        "%h = bitcast i16 %from to half; %to = fpext half %h to double; ret double %to",
    ),
    (
        "4half8binary164arch19f32_to_f16_fallback",
        "%h = fptrunc float %from to half; %to = bitcast half %h to i16; ret i16 %to",
    ),
    (
        "4half6bfloat7convert11bf16_to_f32",
        "%w = zext i16 %from to i32; %s = shl i32 %w, 16; %to = bitcast i32 %s to float; ret float %to",
    ),
    (
        "4half6bfloat7convert11f32_to_bf16",
        "%h = fptrunc float %from to bfloat; %to = bitcast bfloat %h to i16; ret i16 %to",
    ),
];

/// The module `ir`, with those bodies.
pub(crate) fn in_hardware(ir: &str) -> String {
    let replaced = |text: &str| {
        let (before, rest) = text.split_once("\ndefine ")?;
        let head = rest.lines().next()?;
        let (_, body) =
            BODIES.iter().find(|it| ir::callee(head).is_some_and(|name| name.contains(it.0)))?;
        let body = body.replace("%from", ir::names(head).next()?).replace("; ", "\n  ");
        Some(format!("{before}\ndefine {head}\n  {body}\n}}\n"))
    };
    ir.split_inclusive("\n}\n").map(|text| replaced(text).unwrap_or_else(|| text.into())).collect()
}
