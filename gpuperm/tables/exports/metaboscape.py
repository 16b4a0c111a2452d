"""MetaboScape's feature table, as written for GNPS and as a bucket table."""

from gpuperm.tables.export import Export
from gpuperm.tables.in_columns import samples_in_columns
from gpuperm.tables.layout import Layout, Request, matched_by
from gpuperm.tables.source import Source

_ANNOTATION = (
    r"SHARED_NAME|FEATURE_ID|RT( .*)?|PEPMASS|CCS( .*)?|SIGMA_SCORE|NAME_METABOSCAPE|MOLECULAR[ _]FORMULA"
    r"|ADDUCT|KEGG|CAS|MaxIntensity|.*_MeanIntensity|Bucket label|m/z.*|M meas\.|Name|Formula"
    r"|Ions|MS/MS.*|mSigma|Mob\..*|Δ(m/z|RT|CCS).*|Annotation.*|AQ|Boxplot|Flags|Include"
)


def layout(source: Source, request: Request) -> Layout | None:
    page = source.page_headed("FEATURE_ID", "PEPMASS") or source.page_headed("Bucket label", "RT.*|m/z.*")
    if page is None:
        return None
    body = page.body
    described = matched_by(_ANNOTATION, body.names)
    runs = {j: name for j, name in enumerate(body.names) if j not in described and not body.textual[j]}
    return samples_in_columns(page, request, runs, ["FEATURE_ID", "Bucket label"])


EXPORT = Export("MetaboScape's feature table", layout, "columns")
