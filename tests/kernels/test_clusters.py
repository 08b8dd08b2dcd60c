"""A launch in clusters: its registers, its limits, and the cancelling of clusters."""

import numpy as np
import pytest

import conform

HEAD = ".version 8.8\n.target sm_100a\n.address_size 64\n"
REGISTERS = ["%clusterid", "%nclusterid", "%cluster_ctaid", "%cluster_nctaid"]
PLACES = [f"{name}.{axis}" for name in REGISTERS for axis in "xyz"] + ["%cluster_ctarank", "%cluster_nctarank"]


def places_kernel(directives: str = "") -> str:
    stores = "".join(f"mov.u32 x, {name}; st.b32 [at + {4 * i}], x;\n" for i, name in enumerate(PLACES))
    return f"""{HEAD}.entry places(.param .u64 out) {directives} {{
        .reg .b32 x, y, z; .reg .b64 at; .shared .b32 own;
        mov.u32 x, %ctaid.x; mov.u32 y, %ctaid.y; mov.u32 z, %ctaid.z; mad.lo.u32 y, z, 4, y; mad.lo.u32 x, y, 4, x;
        ld.param.u64 at, [out]; mad.wide.u32 at, x, 64, at;
        {stores}
        getctarank.shared::cluster.u32 x, own; st.b32 [at + 56], x;
        mapa.shared::cluster.u32 x, own, 2; getctarank.shared::cluster.u32 x, x; st.b32 [at + 60], x;
    }}"""


@pytest.mark.parametrize(
    ("directives", "grid", "cluster"),
    [
        ("", (4, 4, 2), (2, 2, 1)),
        (".reqnctapercluster 2, 2", (4, 4, 2), None),
        (".reqntid 1 .reqnctapercluster 2, 2 .blocksareclusters", (2, 2, 2), None),
    ],
)
def test_a_block_knows_its_place(directives: str, grid: tuple[int, ...], cluster: tuple[int, ...] | None) -> None:
    out = np.zeros((2, 4, 4, 16), np.uint32)
    conform.launch(places_kernel(directives), None, grid, 1, [out], target="B200", cluster=cluster)
    assert out[1, 2, 3].tolist() == [1, 1, 1, 2, 2, 2, 1, 0, 0, 2, 2, 1, 1, 4, 1, 2]
    assert out[0, 1, 2].tolist() == [1, 0, 0, 2, 2, 2, 0, 1, 0, 2, 2, 1, 2, 4, 2, 2]


@pytest.mark.parametrize(
    ("directives", "grid", "cluster", "words"),
    [
        ("", 3, 2, "no multiple of the cluster's 2"),
        ("", 32, 32, "from 1 to 16 blocks"),
        (".maxclusterrank 2", 4, 4, "from 1 to 2 blocks"),
        (".reqnctapercluster 2", 4, 4, r"requires a cluster of \(2, 1, 1\)"),
        (".explicitcluster", 4, None, "needs the size of its clusters"),
    ],
)
def test_a_cluster_that_does_not_fit_is_refused(directives: str, grid: int, cluster: int | None, words: str) -> None:
    with pytest.raises(conform.Error, match=words):
        conform.launch(places_kernel(directives), None, grid, 1, [np.zeros(512, np.uint32)], 0, "B200", cluster=cluster)


# Each block writes its own number, plus 1, for each block whose work it does. It takes over at most `most` others.
THIEF = f"""{HEAD}.entry thief(.param .u64 out, .param .u32 most) {{
    .shared .align 16 .b8 response[16]; .shared .align 8 .b64 bar;
    .reg .pred p, leads; .reg .b32 own, work, rank, left, phase; .reg .b64 at; .reg .b128 answer;
    mov.u32 work, %ctaid.x; add.u32 own, work, 1; mov.u32 rank, %cluster_ctarank; setp.eq.u32 leads, rank, 0;
    ld.param.u32 left, [most]; mov.u32 phase, 0; mbarrier.init.shared.b64 [bar], 1;
next:
    ld.param.u64 at, [out]; mad.wide.u32 at, work, 4, at; red.global.add.u32 [at], own;
    setp.eq.u32 p, left, 0; @p ret;
    mbarrier.arrive.expect_tx.shared.b64 _, [bar], 16;
    barrier.cluster.arrive; barrier.cluster.wait;
    @leads clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.multicast::cluster::all.b128
        [response], [bar];
wait:
    mbarrier.try_wait.parity.shared.b64 p, [bar], phase; @!p bra wait;
    ld.shared.b128 answer, [response];
    clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, answer; @!p ret;
    clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {{work, _, _, _}}, answer;
    add.u32 work, work, rank; xor.b32 phase, phase, 1; sub.u32 left, left, 1; bra next;
}}"""


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("most", [0, 1, 100])
def test_each_cluster_either_runs_or_is_cancelled_once(most: int, seed: int) -> None:
    on_gpu, out = 148, np.zeros(700, np.uint32)
    conform.launch(THIEF, None, len(out), 1, [out, most], target="B200", cluster=2, seed=seed)
    waves, place = np.divmod(np.arange(len(out)), on_gpu)
    assert (out == (waves - waves % (most + 1)) * on_gpu + place + 1).all()


def test_a_late_load_from_a_peer_is_a_note_only_in_tritons_kernels() -> None:
    ptx = f"""{HEAD}.extern .shared .align 16 .b8 global_smem[];
    .entry share(.param .u64 out) {{
        .reg .b32 x, y; .reg .b64 at;
        st.shared.b32 [global_smem], 7; barrier.cluster.arrive; barrier.cluster.wait;
        mapa.shared::cluster.u32 y, global_smem, 0; ld.shared::cluster.b32 x, [y];
        ld.param.u64 at, [out]; mov.u32 y, %ctaid.x; mad.wide.u32 at, y, 4, at; st.b32 [at], x;
    }}"""
    out = np.zeros(2, np.uint32)
    launch = conform.launch(ptx, None, 2, 1, [out], cluster=2, shared=16)
    assert (out.tolist(), [note.kind for note in launch.notes]) == ([7, 7], ["contract"])
    with pytest.raises(conform.KernelFault, match="exited"):
        conform.launch(ptx.replace("global_smem", "tile"), None, 2, 1, [out], cluster=2, shared=16)
