"""The bucket's rules, on real MinIO with real counts."""

import os
import time

import pytest

from birdsurvey import count, open_survey, storage
from birdsurvey.errors import UsageError
from birdsurvey.models.file import ModelFile
from birdsurvey.service import backlog
from birdsurvey.settings import Settings
from birdsurvey.survey import models
from birdsurvey.survey.job import Job
from tests.doubles import UTM, dotted, places
from tests.service.drops import SMALL, drop, names_started, polygon
from tests.teaching import sites


def test_an_image_and_a_folder_are_each_counted_once_into_their_name(service_in, folder):
    service, name = service_in(folder), "a +b%20 $(x) 'é'.TIF"
    truth = drop(service, name, 7)
    drop(service, "flight/1.tif", 3)
    drop(service, "flight/deeper/2.tif", 4)
    for litter in ("notes.txt", ".DS_Store", "._a.tif", "__MACOSX/a.tif"):
        service.put(litter, b"x")
    for _ in range(2):
        service.start()
        service.settle()
    assert sorted(names_started(service)) == [name, "flight"]
    assert places(open_survey(f"{service.out}/{name}")) == truth
    assert service.survey("flight")["total"] == 7
    assert service.metric("drops", state="complete") == 2


def test_a_folder_waits_until_it_has_been_quiet(service, wait):
    drop(service, "f/1.tif", 3)
    service.start(quiet_seconds=300)
    wait(200)
    drop(service, "f/2.tif", 4)
    service.settle()
    wait(200)
    service.settle()
    assert not service.jobs.tickets
    assert service.metric("drops", state="uploading") == 1
    wait(101)
    service.settle()
    assert service.survey("f")["total"] == 7


@pytest.mark.parametrize("marker", ["READY", "ready.txt"])
def test_ready_ends_the_wait(service, marker):
    drop(service, "f/1.tif")
    service.start(quiet_seconds=300)
    service.put(f"f/{marker}")
    service.settle()
    assert service.survey("f")["total"] == 5


def test_a_ready_that_overtook_the_images_is_not_believed_at_once(service, wait):
    service.put("f/READY")
    time.sleep(0.01)
    drop(service, "f/1.tif")
    service.start(quiet_seconds=300)
    service.settle()
    assert not service.jobs.tickets
    wait(backlog.SETTLE_SECONDS)
    service.settle()
    assert service.survey("f")["total"] == 5


@pytest.mark.parametrize("abandoned", [False, True])
def test_a_large_file_on_its_way_holds_its_folder_back(service, wait, tmp_path, abandoned):
    dotted(tmp_path / "large.tif", birds=9, **SMALL)
    drop(service, "f/small.tif")
    drop(service, "f2/small.tif")
    s3, (bucket, key) = storage.client(), storage.split(f"{service.inbox}/f/large.tif")
    upload = {"Bucket": bucket, "Key": key}
    upload["UploadId"] = s3.create_multipart_upload(**upload)["UploadId"]
    part = s3.upload_part(**upload, PartNumber=1, Body=(tmp_path / "large.tif").read_bytes())
    service.start()
    service.settle()
    assert names_started(service) == ["f2"]
    if abandoned:
        wait(601)
    else:
        parts = {"Parts": [{"ETag": part["ETag"], "PartNumber": 1}]}
        s3.complete_multipart_upload(**upload, MultipartUpload=parts)
    service.settle()
    assert service.survey("f")["total"] == (5 if abandoned else 14)


def test_a_changed_drop_is_counted_again_but_the_same_files_are_not(service):
    drop(service, "f/1.tif", 3)
    service.start()
    service.settle()
    service.put("f/notes.txt", b"windy")
    service.settle()
    assert (service.scenes_counted(), service.metric("birds_total")) == (1, 3)
    assert service.metric("drops_finished_total", outcome="unchanged") == 1
    drop(service, "f/1.tif", 8)
    service.settle()
    assert (service.survey("f")["total"], service.metric("birds_total")) == (8, 11)


def test_a_sidecar_that_comes_late_places_its_image(service):
    drop(service, "a.tif")
    drop(service, "b.tif")
    service.start()
    service.settle()
    service.put("a.tfw", b"0.00001\n0\n0\n-0.00001\n15\n54\n")
    service.settle()
    assert names_started(service)[2:] == ["a.tif"]
    assert service.scenes_counted() == 3


def test_instructions_at_the_top_apply_to_every_drop_unless_it_has_its_own(service):
    drop(service, "a.tif", **UTM)
    drop(service, "f/1.tif", **UTM)
    service.put("survey.yaml", b"target: terns\nbird-size: 12px")
    service.put("areas.geojson", polygon("coast"))
    service.put("f/survey.yaml", b"target: gulls")
    service.put("f/Areas.json", polygon("islet"))
    service.start()
    service.settle()
    for name, target, area in [("a.tif", "terns", "coast"), ("f", "gulls", "islet")]:
        survey = open_survey(f"{service.out}/{name}")
        assert (survey.record.target, set(survey.birds["size_px"])) == (target, {12})
        assert survey.areas[["name", "count"]].values.tolist() == [[area, 5]]
    service.put("survey.yaml", b"target: skuas\nbird-size: 12px")
    service.settle()
    assert [service.survey(name)["target"] for name in ("a.tif", "f")] == ["skuas", "gulls"]
    assert service.scenes_counted() == 2


def test_a_drop_is_a_sample_of_a_size_or_of_its_own_polygons(service):
    drop(service, "photos/1.tif", 3)
    drop(service, "photos/2.tif", 5)
    drop(service, "lake/1.tif", 5, **UTM)
    service.put("survey.yaml", b"gsd: 2cm\nSample of: 192 m2")
    service.put("lake/Sample-of.geojson", polygon("lake"))
    service.start()
    service.settle()
    photos, lake = (service.survey(name)["expanded"] for name in ("photos", "lake"))
    # Each picture shows 9.6 m², and the polygon is 20 m square.
    assert (photos["whole_m2"], photos["estimate"]) == pytest.approx((192, 80))
    assert (lake["whole_m2"], lake["count"]) == pytest.approx((400, 5), rel=0.01)


def test_the_lessons_and_classes_of_a_sites_model_apply_to_a_drop(service, tmp_path, monkeypatch):
    monkeypatch.setattr("birdsurvey.survey.job.Network", sites.Looks)
    truth = sites.site(tmp_path / "in", ["a.tif"])
    untaught = count(tmp_path / "in", tmp_path / "out")
    assert sites.tally(untaught, truth)["stump"] == 40
    taught = untaught.answer(sites.examples(truth, "stump", each=10).assign(answer="no"))
    taught = taught.answer(sites.examples(truth, "adult", "chick", "decoy"))
    model = f"{storage.parent(service.inbox)}/models/site.safetensors"
    taught.set_class("decoy", left_out=True).save_model(model)

    later = sites.site(f"{service.inbox}/june", ["b.tif"], seed=1)
    service.start(options={"model": model})
    service.settle()

    survey = open_survey(f"{service.out}/june")
    assert sites.tally(survey, later) == {"adult": 60, "chick": 20}
    assert survey.birds["label"].tolist() == sites.kinds_of(survey.birds, later).tolist()
    assert service.metric("birds_total") == 80


def test_a_result_keeps_its_adapted_model_when_an_image_leaves_its_drop(service):
    drop(service, "f/1.tif", 3)
    drop(service, "f/2.tif", 4)
    service.start()
    service.settle()
    bundled, result = ModelFile.load(), f"{service.out}/f"
    adapted = bundled.changed(name="adapted", training={"learnt_from": [bundled.sha256]})
    models.keep(result, adapted)
    Job([f"{service.inbox}/f"], result, Settings(confined=True), adapted).run()

    storage.delete([f"{service.inbox}/f/2.tif"])
    service.settle()

    assert (service.survey("f")["total"], service.survey("f")["model"]["name"]) == (3, "adapted")


def test_polygons_drawn_on_a_result_stay_until_its_drop_brings_newer_ones(service_in, tmp_path):
    service = service_in(tmp_path.as_posix())
    drop(service, "f/1.tif", 3, **UTM)
    storage.write(drawn := f"{service.out}/f/polygons/colonies.geojson", polygon("drawn"))
    os.utime(drawn, (0, 0))
    count(f"{service.inbox}/f", f"{service.out}/f", areas=drawn)
    service.put("f/survey.yaml", b"target: terns")
    service.start()

    def names():
        service.settle()
        survey = open_survey(f"{service.out}/f")
        return survey.record.target, survey.areas["name"].tolist()

    assert names() == ("terns", ["drawn"])
    service.put("f/areas.geojson", polygon("dropped"))
    assert names() == ("terns", ["dropped"])


def test_bad_drops_get_their_cause_once_and_hold_nothing_up(service):
    service.put("cut.jpg", b"\xff\xd8\xff\xe0 and no more")
    service.put("photos.zip", b"PK")
    service.put("DJI_1.DNG", b"II*")
    service.put("videos/a.mp4", b"x")
    drop(service, "options/1.tif")
    service.put("options/survey.yaml", b"out: s3://elsewhere/")
    drop(service, "buried/day1/1.tif")
    service.put("buried/day1/survey.yaml", b"target: seals")
    drop(service, "some/1.tif")
    service.put("some/2.tif")
    drop(service, "good.tif")
    causes = {
        "cut.jpg": "cut short",
        "photos.zip": "Unpack it",
        "DJI_1.DNG": "RAW",
        "videos": "no images",
        "options": "no option out",
        "buried": "subfolder",
    }
    for _ in range(2):
        service.start(max_jobs=1)
        service.settle()
    for name, cause in causes.items():
        assert cause in service.error(name)["error"]
        assert service.survey(name) is None
    assert service.survey("good.tif")["total"] == 5
    assert (service.survey("some")["status"], service.error("some")) == ("partial", None)
    assert len(service.jobs.tickets) == 8
    storage.delete([f"{service.inbox}/options/survey.yaml"])
    service.settle()
    assert (service.survey("options")["total"], service.error("options")) == (5, None)


def test_a_drop_whose_result_cannot_be_written_holds_nothing_up(service_in, tmp_path):
    service = service_in(tmp_path.as_posix())
    drop(service, "a.tif")
    drop(service, "b.tif")
    # A file where its result's folder should be: nothing at all can be written for this drop.
    storage.write(f"{service.out}/a.tif", b"")
    service.start(max_jobs=1)
    service.settle()
    assert service.survey("b.tif")["total"] == 5
    assert service.metric("drops", state="failed") == 1


def test_a_drop_that_turns_bad_keeps_its_old_result_and_says_so(service):
    drop(service, "a.tif")
    service.start()
    service.settle()
    service.put("a.tif", b"junk")
    service.settle()
    assert service.survey("a.tif")["total"] == 5
    assert "not of the drop as it is now" in service.error("a.tif")["note"]


def test_a_drop_cannot_replace_somebody_elses_survey(service, tmp_path):
    dotted(tmp_path / "theirs.tif", birds=2, **SMALL)
    count(tmp_path / "theirs.tif", f"{service.out}/census")
    drop(service, "census/1.tif")
    service.start()
    service.settle()
    assert service.survey("census")["total"] == 2
    assert "different name" in service.error("census")["error"]


def test_a_vrt_is_not_followed_out_of_its_drop(service, tmp_path):
    dotted(tmp_path / "private.tif", birds=2, **SMALL)
    source = f"<SourceFilename>{tmp_path}/private.tif</SourceFilename>"
    bands = "".join(
        f'<VRTRasterBand band="{band}"><SimpleSource>{source}<SourceBand>{band}</SourceBand>'
        "</SimpleSource></VRTRasterBand>"
        for band in (1, 2, 3)
    )
    vrt = f'<VRTDataset rasterXSize="200" rasterYSize="120">{bands}</VRTDataset>'.encode()
    service.put("a.vrt", vrt)
    service.put("disguised.tif", vrt)
    service.start()
    service.settle()
    assert "not followed" in service.error("a.vrt")["error"]
    assert service.error("disguised.tif")
    assert service.scenes_counted() == 0
    assert count(f"{service.inbox}/a.vrt", tmp_path / "trusted").total == 2


def test_results_under_the_inbox_start_no_loop(service):
    service.out = f"{service.inbox}/results"
    drop(service, "a.tif")
    service.start()
    service.settle()
    service.settle()
    assert names_started(service) == ["a.tif"]


@pytest.mark.parametrize("out", ["/inbox", "/inbox/", ""])
def test_results_that_would_land_among_the_drops_are_refused(service, bucket, out):
    service.out = bucket + out
    with pytest.raises(UsageError, match="among the drops"):
        service.start()
