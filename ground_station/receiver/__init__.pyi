from .store.access import Role as Role
from .store.access import add_credential as add_credential
from .store.access import list_credentials as list_credentials
from .store.access import revoke_credential as revoke_credential
from .store.database import open_store as open_store
from .web.app import listen as listen
from .web.app import make_app as make_app
