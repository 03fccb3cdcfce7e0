"""State files as the container runtimes write them, in a folder that stands for the root."""

import json
import os
import pwd
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Pod = tuple[str, str]  # namespace and name


def _kubelet_labels(name: str, pod: Pod) -> dict[str, str]:
    return {
        "io.kubernetes.container.name": name,
        "io.kubernetes.pod.namespace": pod[0],
        "io.kubernetes.pod.name": pod[1],
    }


@dataclass(frozen=True)
class RuntimeState:
    """Each writer returns the file. With a `user`, it is that of the user's rootless runtime."""

    root: Path
    user: pwd.struct_passwd | None = None

    @property
    def config(self) -> str:
        return f"[containers]\nroot = {self.root}\n"

    def _data(self, path: str) -> Path:
        base = f"{self.user.pw_dir}/.local/share" if self.user else "/var/lib"
        return self.root / base.lstrip("/") / path

    def _write(self, path: Path, document: Any) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name("draft")
        text = json.dumps(document, separators=(",", ":"), ensure_ascii=False)
        draft.write_bytes(os.fsencode(text))
        os.chown(draft, self.user.pw_uid if self.user else 0, -1)
        return draft.replace(path)

    def docker(self, id: str, name: str, image: str = "", pod: Pod | None = None) -> Path:
        document = {
            "ID": id,
            "Name": f"/k8s_{name}_{pod[1]}_{pod[0]}_0" if pod else f"/{name}",
            "Image": "sha256:" + "0" * 64,
            "Config": {"Image": image, "Labels": _kubelet_labels(name, pod) if pod else {}},
        }
        return self._write(self._data(f"docker/containers/{id}/config.v2.json"), document)

    def containerd(self, id: str, name: str, image: str = "", pod: Pod | None = None) -> Path:
        """Without a pod it is nerdctl's, and without a name the pod's sandbox."""
        annotations = {"nerdctl/name": name}
        if pod:
            cri = {"sandbox-namespace": pod[0], "sandbox-name": pod[1]}
            cri |= {"container-name": name, "image-name": image} if name else {}
            annotations = {f"io.kubernetes.cri.{key}": value for key, value in cri.items()}
        tasks = self.root / "run/containerd/io.containerd.runtime.v2.task"
        bundle = tasks / ("k8s.io" if pod else "default") / id
        return self._write(bundle / "config.json", {"annotations": annotations})

    def crio(self, id: str, name: str, image: str, pod: Pod) -> Path:
        annotations = _kubelet_labels(name, pod) | {"io.kubernetes.cri-o.ImageName": image}
        bundle = self.root / f"run/containers/storage/overlay-containers/{id}/userdata"
        return self._write(bundle / "config.json", {"annotations": annotations})

    def podman(self, id: str, name: str, image: str = "", volatile: bool = False) -> Path:
        folder = self._data("containers/storage/overlay-containers")
        path = folder / ("volatile-containers.json" if volatile else "containers.json")
        entries = json.loads(os.fsdecode(path.read_bytes())) if path.exists() else []
        metadata = json.dumps({"image-name": image, "name": "its name before a rename"})
        entry = {"id": id, "names": [name], "image": "0" * 64, "metadata": metadata, "flags": {}}
        return self._write(path, [*entries, entry])
