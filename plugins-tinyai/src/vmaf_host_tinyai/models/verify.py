"""tiny_model_verify: the registry's digest, then the Sigstore bundle."""

import base64
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from vmaf_host import Context, ToolError
from vmaf_host_tinyai.models.gate import CheckedModel
from vmaf_host_tinyai.models.sidecar import read_json
from vmaf_host_tinyai.settings import TinyAiSettings

_IDENTITY = (
    r"^https://github\.com/VMAFx/vmafx/\.github/workflows/supply-chain\.yml"
    r"@refs/(heads/master|tags/v[0-9][0-9A-Za-z.+-]*)$"
)
_ISSUER = "https://token.actions.githubusercontent.com"
# A GitHub name can pass to another owner; the number cannot.
_OWNER_ID, _OWNER_EXTENSION = "288567244", "1.3.6.1.4.1.57264.1.17"
_CODE = "verification_failed"
_SECONDS = 60


def verify(model: CheckedModel, context: Context) -> None:
    if model.has_external_data:
        raise _refused(
            "its weights are in external data, which the signature does not cover",
            "Save the model as one file, and sign that.",
        )
    entry = _registry_entry(model, context)
    if entry.get("sha256") != model.sha256:
        raise _refused(
            f"its SHA-256 is {model.sha256}, and the registry says {str(entry.get('sha256'))[:64]}",
            "The file is not the one that was registered; fetch it again.",
        )
    name = entry.get("sigstore_bundle")
    if not (isinstance(name, str) and name):
        raise _refused("its registry entry has no sigstore_bundle", "Sign it, and name the bundle.")
    check_signature(model.file, _document(model.path.parent / name, context))


def check_signature(signed: bytes, bundle: dict[str, Any]) -> None:
    settings = TinyAiSettings()
    identity = settings.signer
    owner = _owner_of(bundle)
    wanted = settings.owner_id or (None if identity else _OWNER_ID)
    if wanted and owner != wanted:
        raise _refused(
            f"its certificate is for the repository owner {owner}, not {wanted}",
            "To trust another signer, set VMAF_TINY_IDENTITY.",
        )
    cosign = shutil.which("cosign")
    if cosign is None:
        raise _refused("cosign is not on PATH", "Install cosign, from the Sigstore project.")
    with tempfile.TemporaryDirectory() as folder:
        # Copies, so that cosign judges the bytes that will run.
        blob, proof = Path(folder, "model.onnx"), Path(folder, "bundle.json")
        blob.write_bytes(signed)
        proof.write_text(json.dumps(bundle))
        argv = [cosign, "verify-blob", "--bundle", str(proof)]
        argv += ["--certificate-oidc-issuer", settings.issuer or _ISSUER]
        argv += ["--certificate-identity-regexp", f"^(?:{identity})$" if identity else _IDENTITY]
        if root := settings.trusted_root:
            argv += ["--trusted-root", root]
        hint = "Check the bundle and VMAF_TINY_IDENTITY. Offline, set VMAF_TINY_TRUSTED_ROOT."
        try:
            done = subprocess.run(
                [*argv, str(blob)], capture_output=True, timeout=_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            raise _refused(f"cosign gave no answer in {_SECONDS} s", hint) from None
    if done.returncode:
        raise _refused(f"cosign says: {done.stderr.decode(errors='replace').strip()[-500:]}", hint)


def _registry_entry(model: CheckedModel, context: Context) -> dict[str, Any]:
    registry = model.path.with_name("registry.json")
    listed = _document(registry, context).get("models")
    entries = [
        entry
        for entry in (listed if isinstance(listed, list) else [])
        if isinstance(entry, dict) and Path(str(entry.get("onnx"))) == Path(model.path.name)
    ]
    if len(entries) != 1:
        raise _refused(
            f"{registry} lists {model.path.name} {len(entries)} times", "List it exactly once."
        )
    return entries[0]


def _document(path: Path, context: Context) -> dict[str, Any]:
    try:
        return read_json(path, context, _CODE)
    except ToolError as error:
        hint = "It needs registry.json beside the model, and the bundle that its entry names."
        raise _refused(error.message, hint) from None


def _owner_of(bundle: dict[str, Any]) -> str | None:
    from cryptography import x509

    try:
        material = bundle.get("verificationMaterial", {})
        certificates = [material["certificate"]] if "certificate" in material else []
        certificates += material.get("x509CertificateChain", {}).get("certificates", [])
        decoded = [base64.b64decode(each["rawBytes"]) for each in certificates]
        if "cert" in bundle:
            decoded.append(base64.b64decode(bundle["cert"]))
        (only,) = decoded
        is_text = only.startswith(b"-----")
        load = x509.load_pem_x509_certificate if is_text else x509.load_der_x509_certificate
        for extension in load(only).extensions:
            if extension.oid.dotted_string == _OWNER_EXTENSION:
                # A short DER string: a tag, a length, the digits.
                return bytes(extension.value.value[2:]).decode()
    except (ValueError, LookupError, TypeError, AttributeError, x509.DuplicateExtension):
        raise _refused(
            "its bundle does not hold exactly one readable certificate",
            "Sign it with cosign sign-blob --bundle, without a key of your own.",
        ) from None
    return None


def _refused(reason: str, hint: str) -> ToolError:
    return ToolError(_CODE, f"The model cannot be verified: {reason}", hint)
