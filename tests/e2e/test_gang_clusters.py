"""What a GPU cluster needs of gangs, on the real control plane and under default settings."""

from devkit.builders import gang_labels, indexed_job, members, node, pod, resource, selector
from tests.e2e.scenery import HIGH, nodes, running
from tests.e2e.test_gangs import GPU, of_gang, says

DRA = "resource.k8s.io/v1"
RACK = "example.com/rack"
ONE_GPU = {"requests": {GPU: 1}}


def events(rig, reason):
    return {each["involvedObject"]["name"] for each in rig.api.list("Event") if each["reason"] == reason}


def is_told(rig, name, text):
    """For a pod that the scheduler refuses without asking eqclass."""

    def told():
        return any(
            text in each["message"] for each in rig.api.list("Event", fields=f"involvedObject.name={name}")
        )

    rig.wait(told, f"an event on {name} that says {text!r}")


def test_a_gang_is_bound_in_one_call(rig):
    rig.start(nodes(120))
    rig.api.create_many(members("g", 60, schedulingGates=[{"name": "eqclass.extender/wait"}]))
    rig.bound(60)
    rig.wait(lambda: rig.eqclass.metric("eqclass_gangs", state="Running") == 1, "the gang to be running")
    rig.wait(lambda: rig.counted("batchBound") >= 59, "a batch to have bound all but one")


def test_our_gate_costs_the_scheduler_nothing_and_no_other_is_removed(rig):
    ours, other = {"name": "eqclass.extender/wait"}, {"name": "example.com/other"}
    rig.start(nodes(2))
    *early, last = members("g", 3, schedulingGates=[ours])
    rig.api.create_many([*early, pod("single", schedulingGates=[other, ours])])
    rig.wait(lambda: rig.api.get("Pod", "single")["spec"]["schedulingGates"] == [other], "our gate to go")
    assert (rig.api.get("Pod", "g0")["spec"]["schedulingGates"], rig.attempts()) == ([ours], 0)
    rig.api.create(last)
    assert set(rig.bound(3)) == {"g0", "g1", "g2"}


def test_a_gang_preempts_whole_within_the_budgets(rig):
    low = [running(f"low{index}", f"n{index // 2}", app="low", grace=30, **ONE_GPU) for index in range(4)]
    db = running("db", "n2", priority=-1, requests={GPU: 2})
    spec = {"selector": selector({"app": "db"}), "minAvailable": 1}
    budget = resource("policy/v1", "PodDisruptionBudget", "db", "default", spec=spec)
    rig.start([*nodes(3, resources={GPU: 2}), *low, db, budget])
    rig.api.create_many(members("large", 3, priority=HIGH, requests={GPU: 2}))
    is_told(rig, "large0", "the disruption budget default/db keeps it from preempting")
    assert rig.counted("evictions") == 0
    for index in range(3):
        rig.api.delete("Pod", f"large{index}")

    rig.api.create_many(members("g", 2, priority=HIGH, requests={GPU: 2}))
    is_told(rig, "g0", f"it lacks room for 2 pods (4 {GPU}); waiting for 4 victims to leave")
    victims = {f"low{index}" for index in range(4)}
    rig.wait(lambda: events(rig, "Preempted") == victims, "the events")
    for name in sorted(victims):
        conditions = rig.api.get("Pod", name)["status"]["conditions"]
        assert [each["status"] for each in conditions if each["type"] == "DisruptionTarget"] == ["True"]
        rig.api.create(pod(f"next-{name}", priority=-1, **ONE_GPU))
        assert rig.api.placements(of_gang("g")) == {}
        rig.api.delete("Pod", name)
    rig.bound(2, of_gang("g"))
    assert set(rig.api.placements()) == {"db", "g0", "g1"}


def test_a_pod_that_must_evict_takes_a_single_pod_and_leaves_the_gang(rig):
    gang = [running(f"g{i}", f"n{i // 4}", labels=gang_labels("g", 8), **ONE_GPU) for i in range(8)]
    # They are older, so the scheduler would rather keep them.
    singles = [running(f"single{i}", f"n{i // 4}", **ONE_GPU) for i in range(8)]
    rig.start([*nodes(2, resources={GPU: 8}), *singles, *gang])
    for index in range(8):
        rig.api.patch(
            "Pod", f"single{index}", {"status": {"startTime": "2020-01-01T00:00:00Z"}}, subresource="status"
        )
    rig.place(pod("vip", priority=HIGH, **ONE_GPU))
    assert (len(rig.staying(of_gang("g"))), len(rig.staying())) == (8, 16)


def test_a_large_gang_is_not_starved_by_later_small_pods(rig):
    first = [running(f"small{index}", f"n{index}", **ONE_GPU) for index in range(4)]
    rig.start([*nodes(4, resources={GPU: 2}), *first])
    rig.api.create_many(members("g", 4, priority=HIGH, preemptionPolicy="Never", requests={GPU: 2}))
    is_told(rig, "g0", "collecting room on 4 nodes")
    for index in range(4):
        assert f"Insufficient {GPU}" in rig.refuse(pod(f"later{index}", **ONE_GPU))
        rig.api.delete("Pod", f"small{index}")
    rig.bound(4, of_gang("g"))
    assert len(rig.api.placements()) == 4


def test_a_gang_and_its_replacement_keep_to_one_rack(rig):
    racks = [node(f"{rack}{i}", pods=1, labels={RACK: rack}) for rack in "ab" for i in range(3)]
    rig.start([*racks, running("taken", "a0")])
    *gang, replacement = members("g", 3, 4, annotations={"kueue.x-k8s.io/podset-required-topology": RACK})
    rig.api.create_many(gang)
    placed = rig.bound(3, of_gang("g"))
    assert set(placed.values()) == {"b0", "b1", "b2"}
    assert "outside the topology domain" in rig.refuse(replacement)
    rig.api.delete("Pod", "g0")
    assert rig.node_of("g3") == placed["g0"]


def test_a_straggler_does_not_let_part_of_the_next_run_start(rig):
    rig.start_controllers()
    rig.start(nodes(4, pods=1))
    rig.api.create(indexed_job("old", 4, labels=gang_labels("g", 4), terminationGracePeriodSeconds=0))
    placed = rig.bound(4)
    straggler, *done = placed
    for name in done:
        rig.api.patch("Pod", name, {"status": {"phase": "Succeeded"}}, subresource="status")
    rig.api.create(running("other", placed[done[0]]))
    rig.api.create(indexed_job("new", 4, labels=gang_labels("g", 4)))
    first = rig.wait(lambda: rig.api.list("Pod", labels="app=new"), "the new pods")[0]["metadata"]["name"]
    says(rig, first, "2 of 4 members fit")
    rig.api.patch("Pod", straggler, {"status": {"phase": "Succeeded"}}, subresource="status")
    says(rig, first, "3 of 4 members fit")
    assert rig.api.placements("app=new") == {}
    rig.api.delete("Pod", "other")
    rig.bound(4, "app=new")


def test_a_gang_that_lacks_a_device_does_not_start_and_gives_the_others_back(rig):
    def devices(count):
        pool = {"name": "n0", "generation": count, "resourceSliceCount": 1}
        offered = [{"name": f"gpu{index}"} for index in range(count)]
        return {"driver": "gpu.example.com", "nodeName": "n0", "pool": pool, "devices": offered}

    def allocated():
        return sum("allocation" in each["status"] for each in rig.api.list("ResourceClaim"))

    wanted = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}}
    offer = (
        resource(DRA, "DeviceClass", "gpu", spec={}),
        resource(DRA, "ResourceSlice", "n0", spec=devices(4)),
    )
    claims = [resource(DRA, "ResourceClaim", f"g{index}", "default", spec=wanted) for index in range(5)]
    rig.start([*nodes(1), *offer, *claims])
    for index in range(5):
        rig.api.create(
            members("g", 5, resourceClaims=[{"name": "gpu", "resourceClaimName": f"g{index}"}])[index]
        )

    rig.wait(lambda: allocated() == 4, "the scheduler to allocate")
    rig.wait(lambda: allocated() == 0, "the devices to be given back")
    assert rig.api.placements() == {}
    rig.api.patch("ResourceSlice", "n0", {"spec": devices(5)})
    rig.bound(5)
