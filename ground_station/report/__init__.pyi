from .limits import USUAL_PICTURES as USUAL_PICTURES
from .limits import check_request as check_request
from .page import content_security_policy as content_security_policy
from .page import season_html as season_html
from .report import write_report as write_report
from .views import zone_colour as zone_colour
from .wording import counted as counted
