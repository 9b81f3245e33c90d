"""Every route, with the permission that it requires. `access` restricts its records."""

from django.urls import path

from leafscout.service.access import ADMINISTER, ADVISE, REVIEW
from leafscout.service.api.routes import api
from leafscout.service.views import (
    accounts,
    advice,
    case_map,
    dashboard,
    deletion,
    errors,
    imports,
    labels,
    lists,
    notifications,
    outbreaks,
    people,
    plots,
    reports,
    review_queue,
)
from leafscout.service.views.shortcuts import AUTHENTICATED, PUBLIC, View, require_permission

_ROUTES_BY_PERMISSION: dict[str, list[tuple[str, View, str]]] = {
    PUBLIC: [
        ("healthz", accounts.check_health, "health"),
        ("app/", accounts.show_missing_app, "app"),
        ("sign-in/", accounts.sign_in, "sign-in"),
        ("join/<slug:code>", accounts.accept_invitation, "join"),
    ],
    AUTHENTICATED: [
        ("", plots.show_home, "home"),
        ("sign-out/", accounts.sign_out, "sign-out"),
        ("plots/<int:pk>/", plots.show_plot, "plot"),
        ("plots/<int:pk>/record/", plots.show_season_record, "record"),
        ("plots/<int:pk>/report/<slug:kind>/", reports.create_report, "new-report"),
        ("inputs/<int:pk>/correct/", plots.correct_input, "correct-input"),
        ("reports/<int:pk>/", reports.show_report, "report"),
        ("advisories/", advice.list_advisories, "advisories"),
        ("advisories/<int:pk>/", advice.show_advisory, "advisory"),
    ],
    REVIEW: [
        ("password/", accounts.change_password, "password"),
        ("queue/", review_queue.show_queue, "queue"),
        ("queue/close/", review_queue.close_reports, "close"),
        ("queue/analyse-again/", review_queue.retry_analysis, "analyse-again"),
        ("reports/<int:pk>/severity/", reports.correct_severity, "correct-severity"),
        ("reports/<int:pk>/diagnose/", reports.diagnose_report, "diagnose-report"),
        ("reports/<int:pk>/delete/", deletion.delete_report, "delete-report"),
        ("plots/<int:pk>/delete/", deletion.delete_plot, "delete-plot"),
        ("cameras/<int:pk>/delete/", deletion.delete_camera, "delete-camera"),
        ("groups/", labels.name_groups, "groups"),
        ("photos/", labels.list_photos, "photos"),
        ("photos/confirm/", labels.confirm_photos, "confirm"),
        ("taggers/", labels.list_taggers, "taggers"),
        ("taggers/<int:pk>/use/", labels.activate_tagger, "use-tagger"),
        ("cases/", dashboard.show_dashboard, "cases"),
        ("cases/map/", case_map.show_map, "map"),
        ("outbreaks/<int:pk>/", outbreaks.show_outbreak, "outbreak"),
        ("cases.csv", dashboard.download_csv, "cases-csv"),
        ("cases.geojson", dashboard.download_geojson, "cases-geojson"),
        ("people/", people.list_people, "people"),
        ("people/<int:pk>/", people.show_person, "person"),
        ("people/<int:pk>/invite/", people.invite_person, "invite"),
        ("people/<int:pk>/plots/new/", plots.create_plot, "new-plot"),
        ("plots/<int:pk>/edit/", plots.edit_plot, "edit-plot"),
        ("plots/<int:pk>/cameras/new/", plots.create_camera, "new-camera"),
        ("cameras/<int:pk>/token/", plots.update_camera_token, "camera-token"),
    ],
    ADVISE: [
        ("plots/<int:pk>/advise/", advice.write_plot_advisory, "advise-plot"),
        ("reports/<int:pk>/advise/", advice.write_report_advisory, "advise-report"),
        ("advisories/new/", advice.broadcast_advisory, "broadcast"),
        ("advisories/<int:pk>/done/", advice.resolve_advisory, "advisory-done"),
        ("lists/", lists.show_lists, "lists"),
        ("lists/<slug:name>/new/", lists.edit_item, "new-item"),
        ("lists/<slug:name>/<int:pk>/", lists.edit_item, "edit-item"),
    ],
    ADMINISTER: [
        ("people/new/<slug:kind>/", people.create_person, "new-person"),
        ("people/<int:pk>/edit/", people.edit_person, "edit-person"),
        ("people/<int:pk>/delete/", deletion.delete_person, "delete-person"),
        ("people/<int:pk>/notifications/", notifications.edit_addresses, "notifications"),
        ("people/invite/", people.invite_new_farmers, "invite-all"),
        ("import/", imports.import_data, "import"),
    ],
}

handler500 = errors.handle_server_error
urlpatterns = [
    path("api/", api.urls),
    *(
        path(route, require_permission(view, permission), name=name)
        for permission, routes in _ROUTES_BY_PERMISSION.items()
        for route, view, name in routes
    ),
]
